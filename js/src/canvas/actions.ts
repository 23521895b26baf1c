/** What the pointer and the keyboard do to a box. */

import { batch } from "@preact/signals";
import { clusterKey, type Item } from "../graph";
import type { Point } from "../layout";
import type { GraphNode } from "../protocol";
import type { Stage } from "./stage";

export function selectItem({ store }: Stage, item: Item): void {
  if (item.kind === "node") store.select(item.node);
  else if (item.kind === "value") store.select(item.value.producer, item.value.index);
  else if (item.cluster) store.select(item.cluster);
}

/** Opens or folds a group, or the module that a single op's box stands for. */
export function toggleItem({ store }: Stage, item: Item, pointer: Point | null): void {
  const key = item.kind === "node" && item.module ? clusterKey(item.module.path) : item.key;
  batch(() => {
    store.toggleGroup(key);
    store.aim.value = { kind: "hold", key, pointer };
  });
}

/** Shows or hides the table of `node`, which is the item's own or one of its weights. */
export function expandItem({ store }: Stage, item: Item, node: GraphNode): void {
  batch(() => {
    store.toggleExpanded(node);
    store.aim.value = { kind: "hold", key: item.key, pointer: null };
  });
}
