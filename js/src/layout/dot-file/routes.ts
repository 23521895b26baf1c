/** The edges of a DOT file: as Graphviz routed them, or else straight. */

import { at } from "../../graph/collections";
import { boundsOf, pointText, type Route } from "../plan";
import type { Mark, Point, Rect } from "../scene";
import { type Drawn, draw, numbers, type Place } from "./marks";

const ARROW = { length: 10, halfWidth: 3.5 };

const line = (from: Point, to: Point) => `M${pointText(from)}L${pointText(to)}`;

/** `before` and `after` are the joints with the pieces in other groups. */
export function route(
  drawn: Drawn,
  place: Place,
  before: Point | null,
  after: Point | null,
): Route {
  const curve: Point[] = [];
  const tips: { s?: Point; e?: Point } = {};
  for (const word of drawn.pos?.split(";")[0]?.trim().split(/\s+/) ?? []) {
    const [, tip, pair] = word.match(/^(?:([se]),)?(.*)/) ?? [];
    if (tip) tips[tip as "s" | "e"] = place(...numbers(pair));
    else curve.push(place(...numbers(pair)));
  }
  const [first, last] = [at(curve, 0), at(curve, curve.length - 1)];
  const [start, end] = [before ?? tips.s ?? first, after ?? tips.e ?? last];
  const { marks, extent } = draw(
    [drawn._draw_, drawn._tdraw_, drawn._hdraw_, drawn._ldraw_, drawn._hldraw_, drawn._tldraw_],
    place,
  );
  const [stroke] = marks;
  const joints = (before ? line(before, first) : "") + (after ? line(last, after) : "");
  if (joints && stroke?.kind === "path") marks.push({ ...stroke, fill: null, path: joints });
  const path = `${line(start, first)}C${curve.slice(1).map(pointText).join(" ")}L${pointText(end)}`;
  const bounds = boundsOf([start, end, ...curve, ...extent], 2);
  return { path, start, end, bounds, arrow: null, marks };
}

export function straight(start: Point, end: Point, pointed: boolean): Route {
  const path = line(start, end);
  const pen = {
    kind: "path",
    stroke: "#000000",
    strokeWidth: 1,
    dash: null,
    onFill: false,
  } as const;
  const marks: Mark[] = [{ ...pen, path, fill: null }];
  if (pointed) {
    const angle = Math.atan2(end.y - start.y, end.x - start.x);
    const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
    const wings = [-ARROW.halfWidth, ARROW.halfWidth].map((side) => ({
      x: end.x - ARROW.length * cos + side * sin,
      y: end.y - ARROW.length * sin - side * cos,
    }));
    marks.push({ ...pen, path: `M${[end, ...wings].map(pointText).join("L")}Z`, fill: pen.stroke });
  }
  return { path, start, end, bounds: boundsOf([start, end], ARROW.length), arrow: null, marks };
}

export const middleOf = ({ x, y, width, height }: Rect): Point => ({
  x: x + width / 2,
  y: y + height / 2,
});

/** Where the line from a box's middle towards a point leaves the box. */
export function rimOf(box: Rect, towards: Point): Point {
  const { x, y } = middleOf(box);
  const [dx, dy] = [towards.x - x, towards.y - y];
  const share = Math.min(box.width / 2 / Math.abs(dx), box.height / 2 / Math.abs(dy), 1);
  return { x: x + dx * share, y: y + dy * share };
}
