/** What stands out around the selection and the search's hits, and what recedes. */

import {
  downstream,
  type Item,
  itemOfCluster,
  itemOfNode,
  type LeafItem,
  type Link,
  type Loop,
  loopsOf,
  nodesIn,
  type OpenSet,
  shownAs,
  type Tree,
  upstream,
} from "../graph";
import { cached } from "../graph/collections";
import { type GraphCluster, type GraphNode, isCluster } from "../protocol";
import type { Reach, Selection } from "./store";

export type Target = GraphNode | GraphCluster;

export const targetOf = (selection: Selection): Target =>
  selection.kind === "node" ? selection.node : selection.cluster;

export const itemOf = (tree: Tree, target: Target): Item | null =>
  isCluster(target) ? itemOfCluster(tree, target) : itemOfNode(tree, target);

/** A module that ran no op has no box: the maker of what it handed on stands for it. */
export function nearestItem(tree: Tree, target: Target): Item | null {
  const own = itemOf(tree, target);
  if (own) return own;
  const handedOn = isCluster(target) ? target.returned[0]?.producer : undefined;
  let item: Item | null = handedOn ? itemOfNode(tree, handedOn) : null;
  for (let at = isCluster(target) ? target.parent : target.cluster; at && !item; at = at.parent) {
    item = itemOfCluster(tree, at);
  }
  return item;
}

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

/** The links that enter and leave the selection. */
function linksAround(tree: Tree, selection: Selection, own: Item): Map<Link, Reach> {
  const isSelected = (leaf: LeafItem) =>
    selection.kind === "node" ? nodeOf(leaf) === selection.node : isWithin(leaf, own);
  const sides = new Map<Link, Reach>();
  for (const link of tree.links) {
    // One end of these only stands in for a box of another call.
    if (link.kind === "back" || link.kind === "other call") continue;
    const [leaves, enters] = [isSelected(link.from), isSelected(link.to)];
    if (leaves === enters) continue;
    if (leaves && selection.kind === "node" && link.value !== selection.value) continue;
    sides.set(link, enters ? "upstream" : "downstream");
  }
  return sides;
}

/** Dims all but `reached`, whose edges take the colour of `reach`. */
function dimming(reached: ReadonlySet<GraphNode>, reach: Reach): Emphasis {
  const known = new Map<Item, boolean>();
  const isLit = (item: Item): boolean => {
    if (item.kind !== "group") return reached.has(nodeOf(item));
    return cached(known, item, () => nodesIn(item).some((node) => reached.has(node)));
  };
  return {
    item: (item) => (isLit(item) ? undefined : "dimmed"),
    edge: (links) => (links.some(({ from, to }) => isLit(from) && isLit(to)) ? reach : "dimmed"),
  };
}

/** Walks the graph once; the function that it returns is cheap, and is called after each toggle. */
export function emphasisOf(
  tree: Tree,
  selection: Selection,
  reach: Reach | null,
  litPath: readonly number[] | null = null,
): (open: OpenSet) => Emphasis {
  const own = itemOf(tree, targetOf(selection));
  if (!own) {
    const near = nearestItem(tree, targetOf(selection));
    return (open) => ({
      ...NO_EMPHASIS,
      item: (item) => (near && item === shownAs(near, open) ? "holder" : undefined),
    });
  }
  const sides = linksAround(tree, selection, own);
  const starts = selection.kind === "node" ? [selection.node] : nodesIn(own);
  let dimmed = NO_EMPHASIS;
  if (reach) {
    dimmed = dimming(
      reach === "upstream" ? upstream(starts) : downstream(tree.graph, starts),
      reach,
    );
  } else if (litPath) {
    dimmed = dimming(
      new Set(litPath.flatMap((id) => tree.graph.nodeById.get(id) ?? [])),
      "upstream",
    );
  }

  return (open) => {
    const roles = new Map<Item, Role>();
    for (const [link, side] of sides) {
      roles.set(shownAs(side === "upstream" ? link.from : link.to, open), side);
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
    return {
      item: (item) => dimmed.item(item) ?? roles.get(item),
      edge: (links) => dimmed.edge(links) ?? links.map((link) => sides.get(link)).find(Boolean),
    };
  };
}

/** How many of the search's hits each visible box stands for. */
export function countHits(tree: Tree, open: OpenSet, hits: Iterable<Target>): Map<Item, number> {
  const counts = new Map<Item, number>();
  function add(item: Item | null, count: number) {
    const shown = item && shownAs(item, open);
    if (shown) counts.set(shown, (counts.get(shown) ?? 0) + count);
  }
  // Most hits in a long run lie in calls that are not on show. They count for what holds the loop.
  const { callOf } = loopsOf(tree.graph);
  const hidden = new Map<Loop, number>();
  for (const hit of hits) {
    const call = callOf(hit);
    if (!call || (tree.shownCalls?.get(call.loop) ?? call) === call) add(nearestItem(tree, hit), 1);
    else hidden.set(call.loop, (hidden.get(call.loop) ?? 0) + 1);
  }
  for (const [{ parent }, count] of hidden) add(parent && nearestItem(tree, parent), count);
  return counts;
}
