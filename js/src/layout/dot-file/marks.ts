/** From the drawing operations in Graphviz's JSON to marks. Images are left out. */

import { at } from "../../graph/collections";
import { boundsOf, pointText } from "../plan";
import type { Mark, Point, Rect } from "../scene";

type Pair = [number, number];

type Operation =
  | { op: "c" | "C"; color?: string; stops?: { color: string }[] }
  | { op: "S"; style: string }
  | { op: "F"; size: number; face: string }
  | { op: "t"; fontchar: number }
  | { op: "e" | "E"; rect: [x: number, y: number, rx: number, ry: number] }
  | { op: "p" | "P" | "b" | "B" | "L"; points: Pair[] }
  | { op: "T"; pt: Pair; align: "l" | "c" | "r"; width: number; text: string }
  | { op: "I" };

/** A graph, node or edge in the output. */
export type Drawn = Partial<Record<`_${"" | "l" | "h" | "t" | "hl" | "tl"}draw_`, Operation[]>> & {
  id?: string;
  bb?: string;
  pos?: string;
  width?: string;
  height?: string;
};

export const numbers = (text = "") => text.split(",").map(Number) as [number, number];

/** From Graphviz's coordinates, in which y points up. */
export type Place = (x: number, y: number) => Point;

const ANCHORS = { l: "start", c: "middle", r: "end" } as const;
/** Less than half opaque, so what lies behind it decides what can be read on it. */
const FAINT = /^#[0-9a-f]{6}[0-7][0-9a-f]$/i;
const FLAG = { bold: 1, italic: 2, underline: 4 };

export interface Drawing {
  marks: Mark[];
  /** Enough points to bound the marks. */
  extent: Point[];
}

const visible = (color: string | undefined) =>
  !color || /^#[0-9a-f]{6}00$/i.test(color) ? null : color;

/** Each list starts with a fresh pen. */
export function draw(lists: readonly (Operation[] | undefined)[], place: Place): Drawing {
  const marks: Mark[] = [];
  const extent: Point[] = [];
  const filled: { rect: Rect; mark: Mark & { kind: "path" } }[] = [];
  /** Whether all the points lie on one earlier fill, which then has to keep its colour too. */
  const liesOnFill = (points: Point[], margin: number) => {
    const under = filled.filter(({ rect }) => points.every((p) => distance(rect, p) <= margin));
    for (const { mark } of under) mark.carries = true;
    return under.length > 0;
  };
  for (const operations of lists) {
    let [stroke, fill]: (string | null)[] = ["#000000", null];
    let [strokeWidth, fontSize, flags, font] = [1, 14, 0, "Times"];
    let dash: "dashed" | "dotted" | null = null;
    const shape = (path: string, points: Point[], solid: boolean) => {
      const paint = { stroke: stroke ?? null, fill: (solid && fill) || null, strokeWidth, dash };
      const mark = { kind: "path" as const, path, ...paint, onFill: liesOnFill(points, -1) };
      marks.push(mark);
      extent.push(...points);
      if (paint.fill && !FAINT.test(paint.fill)) filled.push({ rect: boundsOf(points), mark });
    };
    for (const step of operations ?? []) {
      if (step.op === "c") stroke = visible(step.color);
      else if (step.op === "C") fill = visible(step.color ?? step.stops?.[0]?.color);
      else if (step.op === "t") flags = step.fontchar;
      else if (step.op === "F") [fontSize, font] = [step.size, step.face];
      else if (step.op === "S") {
        const width = step.style === "bold" ? 2 : step.style.match(/^setlinewidth\((.*)\)/)?.[1];
        if (width !== undefined) strokeWidth = Number(width);
        else if (step.style === "solid") dash = null;
        else if (step.style === "dashed" || step.style === "dotted") dash = step.style;
      } else if (step.op === "T") {
        const { x, y } = place(...step.pt);
        const left = x - step.width * { l: 0, c: 0.5, r: 1 }[step.align];
        const middle = { x: left + step.width / 2, y: y - fontSize / 3 };
        extent.push({ x: left, y: y - fontSize }, { x: left + step.width, y: y + fontSize / 3 });
        marks.push({
          kind: "text",
          x,
          y,
          text: step.text,
          width: step.width,
          anchor: ANCHORS[step.align],
          color: stroke ?? "transparent",
          onFill: liesOnFill([middle], 0),
          font,
          fontSize,
          bold: (flags & FLAG.bold) > 0 || /bold/i.test(font),
          italic: (flags & FLAG.italic) > 0 || /italic|oblique/i.test(font),
          underline: (flags & FLAG.underline) > 0,
        });
      } else if ("rect" in step) {
        const [x, y, rx, ry] = step.rect;
        const [left, right] = [place(x - rx, y), place(x + rx, y)].map(pointText);
        const path = `M${left}A${rx},${ry} 0 0 0 ${right}A${rx},${ry} 0 0 0 ${left}Z`;
        shape(path, [place(x - rx, y - ry), place(x + rx, y + ry)], step.op === "E");
      } else if ("points" in step && step.points.length) {
        const points = step.points.map((pair) => place(...pair));
        const kind = step.op.toLowerCase();
        const rest = points.slice(1).map(pointText).join(" ");
        const path = `M${pointText(at(points, 0))}${kind === "b" ? "C" : "L"}${rest}`;
        shape(kind === "p" ? `${path}Z` : path, points, step.op === "P" || step.op === "B");
      }
    }
  }
  return { marks, extent };
}

/** From a rectangle to a point; negative inside. */
export const distance = (rect: Rect, { x, y }: Point) =>
  Math.max(rect.x - x, x - rect.x - rect.width, rect.y - y, y - rect.y - rect.height);
