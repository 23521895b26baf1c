/** Chooses what is open in the first picture, from estimated sizes, without running Graphviz. */

import { type GroupItem, type Item, itemOfNode, keysToReveal, type Tree } from "../graph";
import { at, cached } from "../graph/collections";
import { wiringOf } from "../graph/wiring";
import type { Direction } from "../protocol";
import { ROW_GAP } from "./layered/arrange";
import { assignRows, type Rows } from "./layered/rows";
import { closedPart, massOf } from "./parts";
import { isVertical, PADDING, type Part } from "./plan";
import type { Measure, Size } from "./scene";

/** Text stays legible down to this zoom. */
const LEGIBLE_SCALE = 0.72;
/** The room around a fitted picture, and for the curves that the estimate leaves out. */
const PANE_MARGIN = 56;
/** Fewer boxes tell no story, so more is opened even if it does not fit. */
const MIN_BOXES = 5;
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
    const candidates = before.closed.filter(mayOpen).filter((group) => !refused.has(group));
    const [largest] = candidates.sort((a, b) => b.size - a.size);
    if (!largest) break;
    // Like blocks open together or not at all: one open among twelve would seem to be special.
    const kin = candidates.filter((group) => areAlike(group, largest));
    for (const { key } of kin) open.add(key);

    const after = estimate(open);
    const fits = (side: keyof Size) =>
      after[side] * LEGIBLE_SCALE <= pane[side] - PANE_MARGIN || after[side] <= before[side];
    const wraps = largest.size >= WRAPPER_SHARE * tree.root.size && !largest.repeat;
    const needed = kin.length === 1 && (wraps || before.closed.length < MIN_BOXES);
    if (needed || (fits("width") && fits("height"))) continue;
    for (const group of kin) {
      open.delete(group.key);
      refused.add(group);
    }
  }
  return open;
}

function areAlike(a: GroupItem, b: GroupItem): boolean {
  if (a === b) return true;
  if (a.parent !== b.parent || a.role !== b.role) return false;
  const name = a.cluster?.className;
  return a.role === "section" || !!a.parent?.repeat || (!!name && name === b.cluster?.className);
}

/** The size of the picture for a set of open groups, and its closed boxes. */
function estimator({ tree, direction, measure }: OpeningRequest) {
  const parts = new Map<Item, Part>();
  const rows = new Map<Item, Rows>();
  const partOf = (item: Item) => cached(parts, item, () => closedPart(item, measure));
  const rowsOf = (group: GroupItem) =>
    cached(rows, group, () => {
      const masses = group.children.map((child) => ({ mass: massOf(child) }));
      return assignRows({ parts: masses, wires: wiringOf(tree, group).wires });
    });
  const [across, along] = isVertical(direction)
    ? (["width", "height"] as const)
    : (["height", "width"] as const);

  return (open: ReadonlySet<string>): Size & { closed: Item[] } => {
    const closed: Item[] = [];
    const groups = [tree.root];
    for (const child of childrenOf(groups)) {
      if (child.kind === "group" && open.has(child.key)) groups.push(child);
      else closed.push(child);
    }
    const sizes = new Map<Item, Size>();
    let size = { width: 0, height: 0 };
    for (const group of groups.reverse()) {
      const { of, count } = rowsOf(group);
      const bands = Array.from({ length: count }, () => ({ breadth: 0, length: 0 }));
      group.children.forEach((child, index) => {
        const box = sizes.get(child) ?? partOf(child);
        const band = at(bands, at(of, index) - 1);
        band.breadth += box[across] + ROW_GAP;
        band.length = Math.max(band.length, box[along] + ROW_GAP);
      });
      size = { width: 0, height: 0 };
      size[across] += Math.max(0, ...bands.map((band) => band.breadth));
      size[along] += bands.reduce((sum, band) => sum + band.length, 0) - ROW_GAP;
      if (group.parent) {
        size.width += 2 * PADDING;
        size.height += 1.5 * PADDING + measure.header(group).height;
      }
      sizes.set(group, size);
    }
    return { ...size, closed };
  };
}

/** Also yields the children of groups that are added on the way. */
function* childrenOf(groups: GroupItem[]): Iterable<Item> {
  for (const group of groups) yield* group.children;
}
