/** Estimates the size of a picture from its rows of boxes, without running Graphviz. */

import type { GroupItem, Item, OpenSet } from "../graph";
import { at, cached } from "../graph/collections";
import { WALL, wiringOf } from "../graph/wiring";
import { gapFor, MARK_GAP, ROW_GAP } from "./layered/arrange";
import { assignRows, type Rows } from "./layered/rows";
import { closedPart, massOf } from "./parts";
import { isVertical, PADDING, type Part } from "./plan";
import type { LayoutRequest, Size } from "./scene";

export interface Estimate extends Size {
  /** The boxes that are no open groups. */
  closed: Item[];
}

interface Band {
  breadth: number;
  length: number;
  boxes: number;
  marks: number;
}

export function estimator({
  tree,
  direction,
  measure,
}: Pick<LayoutRequest, "tree" | "direction" | "measure">): (open: OpenSet) => Estimate {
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

  /** `sizes` has those of the open groups inside it. */
  function sizeOfOpen(group: GroupItem, sizes: ReadonlyMap<Item, Size>): Size {
    const { of, count } = rowsOf(group);
    const bands = Array.from({ length: count }, () => ({
      breadth: -ROW_GAP,
      length: 0,
      boxes: 0,
      marks: 0,
    }));
    group.children.forEach((child, index) => {
      const box = sizes.get(child) ?? partOf(child);
      const band = at(bands, at(of, index) - 1);
      band.breadth += box[across] + ROW_GAP;
      band.length = Math.max(band.length, box[along]);
      band[!sizes.has(child) && partOf(child).isMark ? "marks" : "boxes"]++;
    });

    // Edges bend where they fork or join. Row 0 and the last stand for the group's walls.
    const bends = new Set<number>();
    const { wires } = wiringOf(tree, group);
    for (const end of ["from", "to"] as const) {
      const rowOf = (child: number) =>
        child !== WALL ? at(of, child) : end === "from" ? 0 : count + 1;
      const seen = new Set<number>();
      for (const { child } of wires.map((wire) => wire[end])) {
        if (seen.has(child) && child !== WALL) bends.add(rowOf(child) - Number(end === "to"));
        seen.add(child);
      }
    }
    const size = { width: 0, height: 0 };
    size[across] = Math.max(0, ...bands.map(({ breadth }) => breadth));
    bands.forEach((band, index) => {
      const above = bands[index - 1];
      size[along] += band.length + (above ? gapBetween(above, band, bends.has(index)) : 0);
    });
    if (!group.parent) return size;
    return {
      width: size.width + 2 * PADDING,
      height: size.height + 1.5 * PADDING + measure.header(group).height,
    };
  }

  return (open) => {
    const closed: Item[] = [];
    const groups = [tree.root];
    for (const group of groups) {
      for (const child of group.children) {
        if (child.kind === "group" && open.has(child.key)) groups.push(child);
        else closed.push(child);
      }
    }
    const sizes = new Map<Item, Size>();
    for (const group of groups.reverse()) sizes.set(group, sizeOfOpen(group, sizes));
    return { ...(sizes.get(tree.root) as Size), closed };
  };
}

function gapBetween(above: Band, below: Band, bends: boolean): number {
  if (bends) return gapFor(Math.max(above.breadth, below.breadth) / 2);
  return !below.boxes ? MARK_GAP.above : !above.boxes ? MARK_GAP.below : ROW_GAP;
}
