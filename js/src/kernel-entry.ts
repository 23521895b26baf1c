/** The app as the loader imports it, once per page. */

import { mount } from "./app";
import { followSelection } from "./host/follow-selection";
import { kernelHost } from "./host/kernel-host";
import type { Loaded, WidgetModel } from "./host/widget-model";
import { leaseEngine } from "./layout/engine/engine";
import { addSharedStyles } from "./styles";

/** How long the engine waits for its first view. */
const STANDBY_MS = 5000;

export function prepare(engine: Promise<string>): void {
  setTimeout(leaseEngine(() => engine).release, STANDBY_MS);
  addSharedStyles();
}

export function start(el: HTMLElement, model: WidgetModel, loaded: Loaded, unmounted: AbortSignal) {
  const host = kernelHost(model, loaded, unmounted);
  unmounted.addEventListener("abort", followSelection(host));
  unmounted.addEventListener("abort", mount(el, host));
}
