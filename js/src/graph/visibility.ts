/** What is visible, given what is open. */

import type { GraphCluster, GraphNode } from "../protocol";
import type { GroupItem, Item, NodeItem, OpenSet, Tree } from "./items";
import { clusterKey, nodeKey } from "./items";

/** A node's own box; for a weight, the box of its first reader. Null if the tree leaves it out. */
export function itemOfNode(tree: Tree, node: GraphNode): NodeItem | null {
  const own = tree.byKey.get(nodeKey(node.id));
  if (own) return own as NodeItem;
  for (const value of node.outputs) {
    for (const reader of value.consumers) {
      const item = tree.byKey.get(nodeKey(reader.id)) as NodeItem | undefined;
      if (item?.weights.includes(value)) return item;
    }
  }
  return null;
}

/** Null for a cluster with nothing to draw, such as an identity module. */
export function itemOfCluster(tree: Tree, cluster: GraphCluster): GroupItem | null {
  return (tree.byKey.get(clusterKey(cluster.path)) as GroupItem | undefined) ?? null;
}

/** The groups around an item, outermost first, without the root. */
export function ancestors(item: Item): GroupItem[] {
  const found: GroupItem[] = [];
  for (let group = item.parent; group?.parent; group = group.parent) found.push(group);
  return found.reverse();
}

/** The keys that must be open for an item to have a box. */
export function keysToReveal(item: Item): string[] {
  return ancestors(item)
    .filter((group) => group.single !== item)
    .map((group) => group.key);
}

/** The item whose box stands for this one: itself, or the outermost folded group around it. */
export function shownAs(item: Item, open: OpenSet): Item {
  let shown = item;
  for (let at: Item | null = item; at?.parent; at = at.parent) {
    if (at.kind === "group" && !open.has(at.key)) shown = at.single ?? at;
  }
  return shown;
}

/** What "open all" opens. A module of one op already shows it, and shape ops have their own trait. */
export function allKeys(tree: Tree): string[] {
  return tree.groups
    .filter((group) => group.parent && !group.single && group.role !== "shape")
    .map((group) => group.key);
}

/** The nodes that have a box in or at this item, at any depth. */
export function nodesIn(item: Item): GraphNode[] {
  const nodes: GraphNode[] = [];
  const stack = [item];
  for (let at = stack.pop(); at; at = stack.pop()) {
    if (at.kind === "node") nodes.push(at.node);
    else if (at.kind === "group") for (const child of at.children.toReversed()) stack.push(child);
  }
  return nodes;
}
