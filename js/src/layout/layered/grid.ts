/** Rows of slots: the boxes, the ports, and the points of the rails that run between the boxes. */

import { at, cached, groupBy } from "../../graph/collections";
import { type End, WALL } from "../../graph/wiring";
import { isVertical, type Part, type Plan } from "../plan";
import { assignRows } from "./rows";

export interface Slot {
  id: number;
  row: number;
  /** Null for a port or a point of a rail. */
  part: Part | null;
  /** Its size across the flow, and along it. */
  breadth: number;
  length: number;
}

/** The slots that a wire visits, from its source to its target. */
export interface Track {
  slots: Slot[];
  /** It closes a cycle: it turns below its source, runs up a rail, and turns above its target. */
  backward: boolean;
  main: boolean;
}

export interface Grid {
  /** The parts come first, in their own order. */
  slots: Slot[];
  rowCount: number;
  inPorts: Slot[];
  outPorts: Slot[];
  /** By wire. */
  tracks: Track[];
}

export const endKey = ({ child, port }: End) => `${child}.${port}`;

export function buildGrid(plan: Plan): Grid {
  const rows = assignRows(plan);
  const vertical = isVertical(plan.direction);
  const slots: Slot[] = [];
  const add = (row: number, part: Part | null = null): Slot => {
    const { width, height } = part ?? { width: 0, height: 0 };
    const [breadth, length] = vertical ? [width, height] : [height, width];
    const slot = { id: slots.length, row, part, breadth, length };
    slots.push(slot);
    return slot;
  };
  plan.parts.forEach((part, index) => void add(at(rows.of, index), part));
  const inPorts = Array.from({ length: plan.inPorts }, () => add(0));
  const outPorts = Array.from({ length: plan.outPorts }, () => add(rows.count + 1));

  const bySource = groupBy(plan.wires, (wire) => endKey(wire.from));
  const rails = new Map<string, Slot[]>();
  const tracks = plan.wires.map(({ from, to }, wire): Track => {
    const source = from.child === WALL ? at(inPorts, from.port) : at(slots, from.child);
    const target = to.child === WALL ? at(outPorts, to.port) : at(slots, to.child);
    const backward = target.row <= source.row;
    // All the readers of a value share one rail, as do values that only meet in one port.
    const forks = bySource.get(endKey(from))?.length !== 1;
    const rail = `${backward} ${forks ? `from ${endKey(from)}` : `to ${endKey(to)}`}`;
    const visited = [source];
    const points = cached(rails, rail, () => []);
    const visit = (row: number) => {
      points[row] ??= add(row);
      visited.push(points[row]);
    };
    if (backward) for (let row = source.row; row >= target.row; row--) visit(row);
    else for (let row = source.row + 1; row < target.row; row++) visit(row);
    return { slots: [...visited, target], backward, main: rows.main.has(wire) };
  });
  return { slots, rowCount: rows.count + 2, inPorts, outPorts, tracks };
}

/** How far from the middle of an open group a wire meets its wall; null for any other slot. */
export function portShift(slot: Slot, end: End, side: "entering" | "leaving"): number | null {
  const ports = slot.part?.ports;
  return ports ? at(ports[side], end.port) - slot.breadth / 2 : null;
}
