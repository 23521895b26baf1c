/** The script of an exported page. */

import { mount } from "./app";
import { prepareTrees } from "./graph";
import { followSelection } from "./host/follow-selection";
import { pageHost } from "./host/page-host";

const host = pageHost(JSON.parse(document.getElementById("data")?.textContent ?? ""), prepareTrees);
const main = document.body.appendChild(document.createElement("main"));
main.className = "gw-fill";
followSelection(host);
mount(main, host);
