/** Chooses what is open in the first picture: as much as leaves the whole model in view. */

import { type GroupItem, type Item, itemOfNode, keysToReveal, type Tree } from "../graph";
import type { Direction } from "../protocol";
import { estimator } from "./estimate";
import type { Measure, Size } from "./scene";

/** Text stays legible down to this zoom. */
export const LEGIBLE = 0.72;
/** Titles can still be made out at this zoom, which is worth it to see the whole model. */
export const OVERVIEW = 0.6;
/** The room around a fitted picture, and for the curves that the estimate leaves out. */
const PANE_MARGIN = 56;
/** With fewer boxes than this, smaller text is a fair price for opening more. */
const MIN_BOXES = 3;
/** A group with this share of all the nodes is only a wrapper around the model. */
const WRAPPER_SHARE = 0.75;
/** A graph of this size is shown whole, as is an author's DOT file up to the second. */
const SMALL_GRAPH = 12;
const SMALL_STYLED_GRAPH = 150;
const MAX_TRIES = 200;

export interface OpeningRequest {
  tree: Tree;
  pane: Size;
  direction: Direction;
  measure: Measure;
  /** Keys that must be open, and keys that must stay folded. */
  open: Iterable<string>;
  folded: Iterable<string>;
}

export function chooseOpening(request: OpeningRequest): Set<string> {
  const { tree, pane } = request;
  const open = new Set(request.open);
  const folded = new Set(request.folded);
  const failed = tree.graph.error && itemOfNode(tree, tree.graph.error.node);
  for (const key of failed ? keysToReveal(failed) : []) if (!folded.has(key)) open.add(key);
  for (const { key, role } of tree.groups) if (role === "loop") open.add(key);

  const mayOpen = (item: Item): item is GroupItem =>
    item.kind === "group" &&
    (item.role === "cluster" || item.role === "section") &&
    !(item.single || open.has(item.key) || folded.has(item.key));
  if (tree.root.size <= (tree.graph.dot ? SMALL_STYLED_GRAPH : SMALL_GRAPH)) {
    for (const group of tree.groups) if (group.size && mayOpen(group)) open.add(group.key);
    return open;
  }

  const estimate = estimator(request);
  const refused = new Set<Item>();
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const before = estimate(open);
    // A norm's arithmetic would be out of proportion beside blocks that have to stay folded.
    const candidates = before.closed
      .filter(mayOpen)
      .filter((group) => !refused.has(group) && !(refused.size && isInnermostModule(group)));
    const [largest] = candidates.sort((a, b) => b.size - a.size);
    if (!largest) break;
    // Like blocks open together or not at all: one open among twelve would seem to be special.
    const kin = candidates.filter((group) => areAlike(group, largest));
    for (const { key } of kin) open.add(key);

    const after = estimate(open);
    const fits = (scale: number) =>
      (["width", "height"] as const).every(
        (side) => after[side] * scale <= pane[side] - PANE_MARGIN || after[side] <= before[side],
      );
    const wraps = largest.size >= WRAPPER_SHARE * tree.root.size && !largest.repeat;
    const boxes = before.closed.filter(isMainBox).length;
    const isWanted = kin.length === 1 && (wraps || boxes < MIN_BOXES);
    // A picture of one box shows nothing of the model, so then even a long one is better.
    if (boxes === 1 || fits(isWanted ? OVERVIEW : LEGIBLE)) continue;
    for (const group of kin) {
      open.delete(group.key);
      refused.add(group);
    }
  }
  return open;
}

const isInnermostModule = ({ cluster }: GroupItem) => cluster?.children.length === 0;

/** An op or a module, as against inputs and bookkeeping. */
function isMainBox(item: Item): boolean {
  if (item.kind === "group") return item.role === "cluster" || item.role === "section";
  return item.kind === "node" && item.node.kind !== "input";
}

function areAlike(a: GroupItem, b: GroupItem): boolean {
  if (a === b) return true;
  if (a.parent !== b.parent || a.role !== b.role) return false;
  const name = a.cluster?.className;
  return a.role === "section" || !!a.parent?.repeat || (!!name && name === b.cluster?.className);
}
