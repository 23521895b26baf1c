/** One group's layout as a question and its answer. Neither names an item, so like groups share. */

import { at } from "../graph/collections";
import { type End, WALL } from "../graph/wiring";
import type { Direction } from "../protocol";
import type { EdgePiece, Mark, Point, Rect, Size } from "./scene";

/** Where the ports lie along a wall, measured across the flow from the top left corner. */
export interface PortOffsets {
  entering: readonly number[];
  leaving: readonly number[];
}

export interface Part extends Size {
  /** Set on an open group. */
  ports: PortOffsets | null;
  /** How much it counts in the choice of the main chain. A part of no mass goes where there is room. */
  mass: number;
  /** A mark on an edge: the edge runs through its middle, without an arrowhead. */
  isMark?: boolean;
}

export interface Plan {
  direction: Direction;
  /** Null for the root, which has no frame. */
  header: Size | null;
  parts: readonly Part[];
  inPorts: number;
  outPorts: number;
  wires: readonly { from: End; to: End; isBack?: boolean }[];
}

export type Route = Pick<EdgePiece, "path" | "start" | "end" | "bounds" | "arrow" | "marks">;

export interface Arrangement extends Size {
  /** By part. */
  places: readonly (Rect & { marks: readonly Mark[] | null })[];
  /** By wire. */
  routes: readonly Route[];
  ports: PortOffsets;
  marks: readonly Mark[] | null;
}

export const PADDING = 14;
/** Between a title and the nearest edge. */
export const TITLE_CLEARANCE = 8;

export const roundUp = (size: number, step: number) => step * Math.ceil(size / step);

export const isVertical = (direction: Direction) => direction === "TB" || direction === "BT";
export const isReversed = (direction: Direction) => direction === "BT" || direction === "RL";

/** Whether an edge starts or stops here, rather than going on through a wall. */
export const isTerminal = (plan: Plan, end: End) =>
  end.child !== WALL && !at(plan.parts, end.child).ports;

export function planKey({ direction, header, parts, inPorts, outPorts, wires }: Plan): string {
  const words: unknown[] = [direction, header?.width, header?.height, inPorts, outPorts];
  for (const { width, height, mass, ports, isMark } of parts) {
    if (isMark) words.push("mark");
    words.push(`${width}x${height}x${mass}${ports ? `(${ports.entering};${ports.leaving})` : ""}`);
  }
  for (const { from, to, isBack } of wires)
    words.push(`${from.child}.${from.port}${isBack ? "<" : ">"}${to.child}.${to.port}`);
  return words.join(" ");
}

export function boundsOf(points: Iterable<Point>, margin = 0): Rect {
  let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
  for (const { x, y } of points) {
    left = Math.min(left, x);
    top = Math.min(top, y);
    right = Math.max(right, x);
    bottom = Math.max(bottom, y);
  }
  const [width, height] = [right - left + 2 * margin, bottom - top + 2 * margin];
  return { x: left - margin, y: top - margin, width, height };
}

export const pointText = ({ x, y }: Point) =>
  `${Math.round(x * 100) / 100},${Math.round(y * 100) / 100}`;
