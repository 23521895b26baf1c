/** Clicks on the picture. Elements say what a click on them does, in `data-action`. */

import type { Stage } from "../stage";
import { expandItem, selectItem, toggleItem } from "./actions";

/** `view` is the whole view: the first click of two opens the inspector, which moves the picture. */
export function listenToPointer(
  stage: Stage,
  surface: HTMLElement,
  view: Element,
  signal: AbortSignal,
): void {
  const { store } = stage;
  /** What the second click of two does, if it is no click of its own. */
  let secondClick: (() => void) | null = null;
  let lastToggle: { key: string; x: number; y: number } | null = null;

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

    // An edge may cross the title of a cluster just opened, right under the pointer.
    const isStill = lastToggle && Math.hypot(lastToggle.x - event.x, lastToggle.y - event.y) < 4;
    const again = isStill && target.closest(".gw-edge") && tree.byKey.get(lastToggle?.key ?? "");
    const toggled = again || (action === "toggle" && !event.shiftKey && item);
    lastToggle = toggled ? { key: toggled.key, x: event.x, y: event.y } : null;

    // A double click opens once, rather than opening and folding again.
    if (toggled || action === "expand") secondClick = () => {};

    if (!action) store.select(null);
    else if (action === "expand" && item && node) expandItem(stage, item, node);
    else if (toggled) {
      // A chevron keeps its own place, which is the box's corner.
      toggleItem(stage, toggled, target.closest(".gw-glyph") ? null : scenePoint(event));
    } else {
      if (value) store.select(value.producer, value.index);
      else if (item) selectItem(stage, item);
      if (item?.kind === "node" && node && !target.closest("table")) {
        secondClick = () => expandItem(stage, item, node);
      }
    }
  }

  /** The second click of two belongs to the node of the first, whatever now lies under it. */
  function onAnyPress(event: Event) {
    const act = (event as MouseEvent).detail === 2 ? secondClick : null;
    if (event.type === "click") secondClick = null;
    if (!act) return;
    event.stopPropagation();
    event.preventDefault();
    if (event.type === "click") act();
  }

  surface.addEventListener("click", onClick, { signal });
  for (const type of ["mousedown", "click"]) {
    view.addEventListener(type, onAnyPress, { capture: true, signal });
  }
}
