/** Puts one view into an element. */

import { batch, effect, signal as makeSignal, type Signal } from "@preact/signals";
import { type ComponentChildren, render } from "preact";
import { measureOf } from "./canvas/boxes/measure";
import { takeScreenshots } from "./canvas/export/screenshots";
import { prefetchLayouts } from "./canvas/prefetch";
import { ASSUMED_WIDTH, createStage } from "./canvas/stage";
import type { Host } from "./host/host";
import { DetailsTable, detailsSize } from "./panels";
import { createFullScreen } from "./shell/full-screen";
import { shieldHostFromKeys } from "./shell/host-keys";
import { Shell } from "./shell/shell";
import { createStore, type ViewStore } from "./state/view-store";
import { addStyles } from "./styles";
import { followHostTheme } from "./theme/host-theme";

/** Narrower views dock the inspector below the picture. */
const NARROW = 720;
/** In milliseconds: a view that has no size by then is hidden, and is laid out all the same. */
const SIZE_DEADLINE = 150;

function followSize(
  view: HTMLElement,
  store: ViewStore,
  onResize: () => void,
  signal: AbortSignal,
) {
  const canvas = view.querySelector(".gw-canvas") as HTMLElement;
  function measure() {
    const { clientWidth: width, clientHeight: height } = canvas;
    const known = store.pane.peek();
    if (!width || !height) return;
    onResize();
    batch(() => {
      store.narrow.value = view.clientWidth < NARROW;
      if (known?.width !== width || known.height !== height) store.pane.value = { width, height };
    });
  }
  const observer = new ResizeObserver(measure);
  // With the view observed too, a change of `narrow` may resize the canvas in the same frame.
  observer.observe(view);
  observer.observe(canvas);
  const timer = setTimeout(() => {
    measure();
    store.pane.value ??= { width: ASSUMED_WIDTH, height: store.host.settings.height.peek() };
  }, SIZE_DEADLINE);
  const stopFollowingTheGraph = effect(() => {
    const graph = store.graph.value;
    const afterRender = setTimeout(() => {
      measure();
      store.measuredWith.value = graph;
    });
    return () => clearTimeout(afterRender);
  });
  signal.addEventListener("abort", () => {
    stopFollowingTheGraph();
    observer.disconnect();
    clearTimeout(timer);
  });
}

/** Keys that work anywhere in the view. */
function onKeyDown(
  event: KeyboardEvent,
  store: ViewStore,
  message: Signal<ComponentChildren>,
  leaveFullScreen: () => void,
) {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey) return;
  if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    store.searchRequests.value++;
  } else if (event.key === "Escape") {
    if (event.target instanceof HTMLInputElement) store.focusCanvas();
    else if (message.value) {
      message.value = null;
      store.focusCanvas();
    } else if (store.reach.value) store.reach.value = null;
    else if (store.neighbourhood.value) store.neighbourhood.value = null;
    else if (store.selection.value) {
      store.focusCanvas();
      store.select(null);
    } else leaveFullScreen();
  }
}

/** Returns a function that removes the view and frees all that it holds. */
export function mount(element: HTMLElement, host: Host): () => void {
  const lifetime = new AbortController();
  const { signal } = lifetime;
  const view = Object.assign(document.createElement("div"), { className: "graphwidget" });
  shieldHostFromKeys(view, signal);
  element.classList.add("gw-holder");
  element.append(view);
  const recheckStyles = addStyles(view, signal);

  const details = { Table: DetailsTable, size: detailsSize };
  const store = createStore(host, (tree, expanded) => measureOf(tree, expanded, details), signal);
  const stage = createStage(store, details, signal);
  const fullScreen = createFullScreen(view, signal);
  const recheckTheme = followHostTheme(
    element,
    (theme) => {
      recheckStyles();
      store.theme.value = theme;
    },
    signal,
  );
  const stopReflecting = effect(() => {
    view.dataset.state = stage.state.value;
    view.dataset.theme = store.theme.value;
    view.toggleAttribute("data-narrow", store.narrow.value);
    view.style.setProperty("--gw-height", `${host.settings.height.value}px`);
  });
  const message = makeSignal<ComponentChildren>(null);
  const leaveFullScreen = () => fullScreen.isOn.peek() && fullScreen.toggle();
  view.addEventListener("keydown", (event) => onKeyDown(event, store, message, leaveFullScreen), {
    signal,
  });
  render(<Shell stage={stage} view={view} fullScreen={fullScreen} message={message} />, view);
  followSize(view, store, recheckTheme, signal);
  prefetchLayouts(stage, view, signal);
  if (host.savePicture) takeScreenshots(view, host.savePicture, signal);

  return () => {
    lifetime.abort();
    stopReflecting();
    render(null, view);
    view.remove();
    element.classList.remove("gw-holder");
  };
}
