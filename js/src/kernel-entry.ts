/** The app as the loader imports it, once per page. */

import { mount } from "./app";
import { followSelection } from "./host/follow-selection";
import { kernelHost } from "./host/kernel-host";
import type { Loaded, WidgetModel } from "./host/widget-model";

export function start(el: HTMLElement, model: WidgetModel, loaded: Loaded, unmounted: AbortSignal) {
  const host = kernelHost(model, loaded, unmounted);
  unmounted.addEventListener("abort", followSelection(host));
  unmounted.addEventListener("abort", mount(el, host));
}
