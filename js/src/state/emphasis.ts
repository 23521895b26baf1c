/** What stands out around the selection and the search's hits, and what recedes. */

import {
  downstream,
  type Item,
  itemOfCluster,
  itemOfNode,
  type LeafItem,
  type Link,
  nodesIn,
  type OpenSet,
  shownAs,
  type Tree,
  upstream,
} from "../graph";
import type { GraphCluster, GraphNode } from "../protocol";
import type { Reach, Selection } from "./store";

export type Target = GraphNode | GraphCluster;

export const isCluster = (target: Target): target is GraphCluster => "path" in target;

export const targetOf = (selection: Selection): Target =>
  selection.kind === "node" ? selection.node : selection.cluster;

export const itemOf = (tree: Tree, target: Target): Item | null =>
  isCluster(target) ? itemOfCluster(tree, target) : itemOfNode(tree, target);

export const nodeOf = (leaf: LeafItem): GraphNode =>
  leaf.kind === "node" ? leaf.node : leaf.value.producer;

export function isWithin(item: Item, outer: Item): boolean {
  let at: Item | null = item;
  while (at && at.depth > outer.depth) at = at.parent;
  return at === outer;
}

/** holder: a folded group that hides the selection. */
export type Role = "selected" | "holder" | "dimmed" | Reach;

export interface Emphasis {
  item(item: Item): Role | undefined;
  edge(links: readonly Link[]): Role | undefined;
}

export const NO_EMPHASIS: Emphasis = { item: () => undefined, edge: () => undefined };

function withAncestors(tree: Tree, nodes: Iterable<GraphNode>): Set<Item> {
  const items = new Set<Item>();
  for (const node of nodes) {
    let at: Item | null = itemOfNode(tree, node);
    for (; at && !items.has(at); at = at.parent) items.add(at);
  }
  return items;
}

export function emphasisOf(
  tree: Tree,
  open: OpenSet,
  selection: Selection,
  reach: Reach | null,
): Emphasis {
  const own = itemOf(tree, targetOf(selection));
  if (!own) return NO_EMPHASIS;
  const isSelected = (leaf: LeafItem) =>
    selection.kind === "node" ? nodeOf(leaf) === selection.node : isWithin(leaf, own);

  const roles = new Map<Item, Role>();
  const linkRoles = new Map<Link, Role>();
  for (const link of tree.links) {
    const [leaves, enters] = [isSelected(link.from), isSelected(link.to)];
    if (leaves === enters) continue;
    if (leaves && selection.kind === "node" && link.value !== selection.value) continue;
    const role = enters ? "upstream" : "downstream";
    linkRoles.set(link, role);
    roles.set(shownAs(enters ? link.from : link.to, open), role);
  }
  if (selection.kind === "node" && own.kind === "node" && own.node !== selection.node) {
    // A weight is a row, with no links of its own.
    for (const reader of selection.value.consumers) {
      const item = itemOfNode(tree, reader);
      if (item) roles.set(shownAs(item, open), "downstream");
    }
  } else {
    const shown = shownAs(own, open);
    roles.set(shown, shown === own || shown.kind === "node" ? "selected" : "holder");
  }

  if (!reach) {
    return {
      item: (item) => roles.get(item),
      edge: (links) => linkRoles.get(links.find((link) => linkRoles.has(link)) as Link),
    };
  }
  const starts = selection.kind === "node" ? [selection.node] : nodesIn(own);
  const reached = reach === "upstream" ? upstream(starts) : downstream(tree.graph, starts);
  const lit = withAncestors(tree, reached);
  const isLit = (item: Item) => (item.kind === "value" ? reached.has(nodeOf(item)) : lit.has(item));
  return {
    item: (item) => (isLit(item) ? roles.get(item) : "dimmed"),
    edge: (links) =>
      links.some(({ from, to }) => reached.has(nodeOf(from)) && reached.has(nodeOf(to)))
        ? reach
        : "dimmed",
  };
}

/** How many of the search's hits each visible box stands for. */
export function countHits(tree: Tree, open: OpenSet, hits: Iterable<Target>): Map<Item, number> {
  const counts = new Map<Item, number>();
  for (const hit of hits) {
    const item = itemOf(tree, hit);
    const shown = item && shownAs(item, open);
    if (shown) counts.set(shown, (counts.get(shown) ?? 0) + 1);
  }
  return counts;
}
