/** Making groups, and relating the children of one group to each other. */

import { each, type Steps } from "../protocol";
import { append } from "./collections";
import type { GroupItem, GroupRole, Item, Link } from "./items";

export function newGroup(key: string, role: GroupRole, label: string): GroupItem {
  return {
    kind: "group",
    key,
    parent: null,
    depth: 0,
    outputNames: [],
    role,
    cluster: null,
    label,
    children: [],
    size: 0,
    single: null,
    repeat: null,
  };
}

/** Sets `parent`, `depth` and `size` from `children`. Lists the groups, parents first. */
export function settle(root: GroupItem): GroupItem[] {
  const groups = [root];
  for (const group of groups) {
    for (const child of group.children) {
      child.parent = group;
      child.depth = group.depth + 1;
      if (child.kind === "group") groups.push(child);
    }
  }
  for (const group of groups.toReversed()) {
    group.size = group.children.reduce((sum, child) => sum + sizeOf(child), 0);
  }
  return groups;
}

export function sizeOf(item: Item): number {
  return item.kind === "group" ? item.size : item.kind === "node" ? 1 : 0;
}

/** The two children of one group that hold `a` and `b`. Equal if one of those holds the other. */
export function siblingsOf(a: Item, b: Item): [Item, Item] {
  while (a.parent && a.depth > b.depth) a = a.parent;
  while (b.parent && b.depth > a.depth) b = b.parent;
  while (a.parent && b.parent && a.parent !== b.parent) {
    a = a.parent;
    b = b.parent;
  }
  return [a, b];
}

/** For each item, the siblings that feed it, at any depth inside either. Entries may repeat. */
export function* feedersAmongSiblings(links: readonly Link[]): Steps<Map<Item, Item[]>> {
  const feeders = new Map<Item, Item[]>();
  yield* each(links, (link) => {
    const [from, to] = siblingsOf(link.from, link.to);
    if (from !== to) append(feeders, to, from);
  });
  return feeders;
}
