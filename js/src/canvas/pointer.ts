/** Clicks on the picture. Elements say what a click on them does, in `data-action`. */

import type { Item } from "../graph";
import type { GraphNode } from "../protocol";
import { expandItem, selectItem, toggleItem } from "./actions";
import type { Stage } from "./stage";

/** In milliseconds. Until then the picture holds still, in case a second click follows. */
const DOUBLE_CLICK = 450;

/** `view` is the whole view: the first click of two may open the inspector under the pointer. */
export function listenToPointer(
  stage: Stage,
  surface: HTMLElement,
  view: Element,
  signal: AbortSignal,
): void {
  const { store } = stage;
  let firstClick: { item: Item; node: GraphNode } | null = null;
  let timer = 0;

  function scenePoint({ clientX, clientY }: MouseEvent) {
    const { left, top } = surface.getBoundingClientRect();
    const { x, y, k } = stage.zoom.camera.peek();
    return { x: (clientX - left - x) / k, y: (clientY - top - y) / k };
  }

  function onClick(event: MouseEvent) {
    const target = event.target as Element;
    const tree = stage.picture.peek()?.scene.tree;
    if (!tree || target.closest("table :is(button, a)")) return;
    const data = (name: string) => target.closest(`[data-${name}]`)?.getAttribute(`data-${name}`);
    const [action, item] = [data("action"), tree.byKey.get(data("key") ?? "")];
    const value = tree.graph.values[Number(data("row") ?? -1)];
    const node = value?.producer ?? (item?.kind === "node" ? item.node : null);
    if (item && action) stage.cursor.value = item.key;
    stage.claim();

    if (!action) store.select(null);
    else if (action === "expand" && item && node) expandItem(stage, item, node);
    else if (action === "toggle" && item && !event.shiftKey) {
      // A chevron keeps its own place, which is the box's corner.
      toggleItem(stage, item, target.closest(".gw-glyph") ? null : scenePoint(event));
    } else {
      if (value) store.select(value.producer, value.index);
      else if (item) selectItem(stage, item);
      if (!item || target.closest("table")) return;
      firstClick = item.kind === "node" && node ? { item, node } : null;
      const camera = stage.zoom.camera.peek();
      const width = store.pane.peek();
      timer = window.setTimeout(() => {
        const isCovered = store.pane.peek() !== width && stage.zoom.camera.peek() === camera;
        if (isCovered && stage.picture.peek()?.scene.tree === tree) stage.keepInView(item);
      }, DOUBLE_CLICK);
    }
  }

  function onAnyClick(event: Event) {
    clearTimeout(timer);
    const first = firstClick;
    firstClick = null;
    if (!first || (event as MouseEvent).detail !== 2) return;
    event.stopPropagation();
    surface.focus({ preventScroll: true });
    expandItem(stage, first.item, first.node);
  }

  surface.addEventListener("click", onClick, { signal });
  view.addEventListener("click", onAnyClick, { capture: true, signal });
  signal.addEventListener("abort", () => clearTimeout(timer));
}
