/** What the pointer and the keyboard do to a box. */

import { batch } from "@preact/signals";
import { ancestors, type GroupItem, type Item, type OpenSet } from "../../graph";
import type { Point } from "../../layout";
import type { GraphNode } from "../../protocol";
import type { Stage } from "../stage";

export function selectItem({ store }: Stage, item: Item): void {
  if (item.kind === "node") store.select(item.node);
  else if (item.kind === "value") store.select(item.value.producer, item.value.index);
  else if (item.cluster) store.select(item.cluster);
}

/** While a module of one op is folded, that op's box stands for it. */
export function foldedModule(item: Item, open: OpenSet): GroupItem | undefined {
  return item.parent?.single ? ancestors(item).find(({ key }) => !open.has(key)) : undefined;
}

export function toggleItem({ store, picture }: Stage, item: Item, pointer: Point | null): void {
  const { key } = foldedModule(item, picture.peek()?.scene.open ?? new Set()) ?? item;
  batch(() => {
    store.toggleGroup(key);
    store.cameraGoal.value = { kind: "hold", key, pointer };
  });
}

/** Shows or hides the table of `node`, which is the item's own or one of its weights. */
export function expandItem({ store }: Stage, item: Item, node: GraphNode): void {
  batch(() => {
    store.toggleExpanded(node);
    store.cameraGoal.value = { kind: "expand", key: item.key };
  });
}
