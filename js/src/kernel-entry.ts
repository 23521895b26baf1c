/** The app as the loader imports it, once per page. */

import { mount } from "./app";
import { prepareTrees } from "./graph";
import { followSelection } from "./host/follow-selection";
import { kernelHost } from "./host/kernel-host";
import type { Loaded, WidgetModel } from "./host/widget-model";
import type { Job } from "./layout/engine/backends";
import { leaseEngine } from "./layout/engine/engine";
import { addSharedStyles } from "./styles";

/** How long the engine waits for its first view. */
const STANDBY_MS = 5000;
/** The browser compiles each function of Graphviz at its first call. */
const WARM_UP: Job = {
  dot: "digraph{splines=none;a[label=<<table><tr><td port='p'></td></tr></table>>];a:p->{b c}}",
  format: "plain",
};

export function prepare(engine: Promise<string>): void {
  const lease = leaseEngine(() => engine);
  setTimeout(lease.release, STANDBY_MS);
  lease.engine.render(WARM_UP, new AbortController().signal).catch(() => {});
  addSharedStyles();
}

export function start(el: HTMLElement, model: WidgetModel, loaded: Loaded, unmounted: AbortSignal) {
  const host = kernelHost(model, loaded, prepareTrees, unmounted);
  unmounted.addEventListener("abort", followSelection(host));
  unmounted.addEventListener("abort", mount(el, host));
}
