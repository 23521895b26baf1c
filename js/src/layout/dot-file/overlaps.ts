/** Edges lie behind nodes, so a node with a fill redraws an edge that ends at a port inside it. */

import { at } from "../../graph/collections";
import { boundsOf, pointText } from "../plan";
import type { Mark, Point } from "../scene";
import { type Drawn, draw, type Place } from "./marks";

const STEPS = 24;
/** An edge that stops at the rim may reach this far in. */
const RIM = 3;

/** `side` says which end of `edge` is at `node`. */
export function endInside(node: Drawn, edge: Drawn, side: "t" | "h", place: Place): Mark[] {
  const isInside = fillOf(node);
  const spline = edge._draw_?.find((step) => step.op === "b");
  if (!isInside || !spline || !("points" in spline)) return [];
  const points = sampled(spline.points.map(([x, y]) => ({ x, y })));
  if (side === "h") points.reverse();
  if (!points[0] || !isInside(points[0], RIM)) return [];

  const outside = points.findIndex((point) => !isInside(point, 0));
  const inner = points.slice(0, outside < 0 ? undefined : outside + 1);
  const path = `M${inner.map(({ x, y }) => pointText(place(x, y))).join("L")}`;
  const [stroke] = draw([edge._draw_], place).marks;
  const arrow = draw([edge[`_${side}draw_`]], place).marks;
  const marks = stroke?.kind === "path" ? [{ ...stroke, path }, ...arrow] : [];
  return marks.map((mark) => ({ ...mark, onFill: true }));
}

/** A test for points at least `depth` inside the node's first fill. */
function fillOf({ _draw_ = [], _ldraw_ = [] }: Drawn) {
  for (const step of [..._draw_, ..._ldraw_]) {
    if (step.op === "E") {
      const [cx, cy, rx, ry] = step.rect;
      return ({ x, y }: Point, depth: number) =>
        Math.hypot((x - cx) / (rx - depth), (y - cy) / (ry - depth)) < 1;
    }
    if (step.op === "P" || step.op === "B") {
      const box = boundsOf(step.points.map(([x, y]) => ({ x, y })));
      return ({ x, y }: Point, depth: number) =>
        Math.min(x - box.x, box.x + box.width - x, y - box.y, box.y + box.height - y) > depth;
    }
  }
  return null;
}

/** Points along a chain of cubic curves. */
function sampled(controls: Point[]): Point[] {
  const points: Point[] = [];
  for (let first = 0; first + 3 < controls.length; first += 3) {
    for (let step = 0; step <= STEPS; step++) {
      const [t, u] = [step / STEPS, 1 - step / STEPS];
      const weights = [u ** 3, 3 * u * u * t, 3 * u * t * t, t ** 3];
      const along = (axis: keyof Point) =>
        weights.reduce((sum, weight, i) => sum + weight * at(controls, first + i)[axis], 0);
      points.push({ x: along("x"), y: along("y") });
    }
  }
  return points;
}
