/** The keyboard on the picture. The arrows walk it as a tree, in the order of reading. */

import { type Item, shownAs } from "../../graph";
import { nodeOf } from "../../state/emphasis";
import type { Reach } from "../../state/store";
import type { Stage } from "../stage";
import { expandItem, foldedModule, selectItem, toggleItem } from "./actions";
import type { Step } from "./edge-walk";
import { endOf, itemBeside } from "./reading-order";

export const ZOOM_STEP = 1.4;
const PAN_STEP = 120;

export const SHORTCUTS: readonly (readonly [keys: string, effect: string])[] = [
  ["↑ ↓", "Previous or next box"],
  ["← →", "Fold or open"],
  ["[ ]", "Go to an input or a consumer"],
  ["{ }", "Take another edge instead"],
  ["Enter", "Expand details, or toggle"],
  ["Space", "Select"],
  ["U D", "Highlight upstream, downstream"],
  ["N", "Show only the neighbourhood"],
  ["+ − F", "Zoom in, out, fit"],
  ["Shift ↑↓←→", "Pan"],
  ["/", "Search"],
  ["Esc", "Clear the selection"],
];

/** Whether the key meant something here. */
export function handleKey(stage: Stage, { key, shiftKey }: KeyboardEvent): boolean {
  const { store } = stage;
  const scene = stage.picture.peek()?.scene;
  if (!scene) return false;
  const under = scene.tree.byKey.get(stage.cursor.peek() ?? "");
  const item = under && shownAs(under, scene.open);
  const isOpen = item?.kind === "group" && store.open.peek().has(item.key);
  const isFolded = item?.kind === "group" ? !isOpen : item && foldedModule(item, scene.open);

  function goTo(next: Item | null | undefined) {
    if (!next?.parent) return;
    stage.cursor.value = next.key;
    if (store.selection.peek()) selectItem(stage, next);
    stage.keepInView(next);
  }
  function take(step: Step | null) {
    goTo(step?.to);
    stage.edgeTaken.value = step;
  }
  const walk = (step: 1 | -1) => goTo(item ? itemBeside(scene, item, step) : endOf(scene, -1));
  function highlight(reach: Reach) {
    if (item) selectItem(stage, item);
    store.reach.value = store.reach.peek() === reach ? null : reach;
  }
  function pan(right: number, down: number) {
    const { x, y, k } = stage.zoom.destination();
    stage.claim();
    stage.zoom.glide({ x: x - right * PAN_STEP, y: y - down * PAN_STEP, k });
  }
  const parentOf = (child: Item) => {
    let { parent } = child;
    while (parent?.parent && !scene.open.has(parent.key)) parent = parent.parent;
    return parent;
  };

  const commands: Record<string, () => unknown> = {
    ArrowDown: () => (shiftKey ? pan(0, 1) : walk(1)),
    ArrowUp: () => (shiftKey ? pan(0, -1) : walk(-1)),
    ArrowRight() {
      if (shiftKey) pan(1, 0);
      else if (item && isFolded) toggleItem(stage, item, null);
      else walk(1);
    },
    ArrowLeft() {
      if (shiftKey) pan(-1, 0);
      else if (item && isOpen) toggleItem(stage, item, null);
      else if (item) goTo(parentOf(item));
    },
    Home: () => goTo(endOf(scene, -1)),
    End: () => goTo(endOf(scene, 1)),
    "[": () => item && take(stage.edgeWalk.follow(scene, item, "upstream")),
    "]": () => item && take(stage.edgeWalk.follow(scene, item, "downstream")),
    "{": () => item && take(stage.edgeWalk.change(scene, item, -1)),
    "}": () => item && take(stage.edgeWalk.change(scene, item, 1)),
    Enter() {
      const selection = store.selection.peek();
      const value = selection?.kind === "node" ? selection.value : null;
      if (item?.kind === "group") toggleItem(stage, item, null);
      if (item?.kind !== "node") return;
      expandItem(stage, item, value && item.weights.includes(value) ? value.producer : item.node);
    },
    " ": () => item && selectItem(stage, item),
    u: () => highlight("upstream"),
    d: () => highlight("downstream"),
    n() {
      const centre = !store.neighbourhood.peek() && item && item.kind !== "group" && nodeOf(item);
      store.neighbourhood.value = centre ? { nodeId: centre.id, hops: 2 } : null;
    },
    "+": () => stage.zoomBy(ZOOM_STEP),
    "=": () => stage.zoomBy(ZOOM_STEP),
    "-": () => stage.zoomBy(1 / ZOOM_STEP),
    f: stage.fit,
    "0": stage.fit,
  };
  const command = commands[key.length === 1 ? key.toLowerCase() : key];
  command?.();
  return command !== undefined;
}
