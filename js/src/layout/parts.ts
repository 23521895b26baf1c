/** The children of a group, as layout sees them. */

import type { Item } from "../graph";
import { sizeOf } from "../graph/nesting";
import { type Part, roundUp } from "./plan";
import type { Measure } from "./scene";

/** A folded module of one op is drawn as that op. */
export const drawnAs = (item: Item): Item => (item.kind === "group" ? (item.single ?? item) : item);

export function massOf(item: Item): number {
  if (item.kind === "node" && item.node.kind === "input") return 4;
  if (item.kind === "group" && item.role === "unused") return 0;
  if (item.kind === "group" && item.role === "setup") return 1;
  if (item.kind === "group" && item.role === "shape") return 2;
  return 1 + Math.min(4, sizeOf(item));
}

export function closedPart(item: Item, measure: Measure): Part {
  const { width, height } = measure.box(drawnAs(item));
  const isMark = item.kind === "group" && item.role === "shape";
  // Even sizes put the middle of a box on a whole pixel.
  return {
    width: roundUp(width, 2),
    height: roundUp(height, 2),
    ports: null,
    mass: massOf(item),
    isMark,
  };
}
