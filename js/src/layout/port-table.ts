/** An open group as Graphviz sees it from outside: an empty table with a cell at each port. */

import type { Direction } from "../protocol";
import { isReversed, isVertical, type PortOffsets } from "./plan";
import type { Size } from "./scene";

/** Graphviz ignores a cell larger than 65,535 points, with only a warning. */
const MAX_CELL = 60_000;
const PORT_CELL = 2;

const COMPASS = { TB: "ns", BT: "sn", LR: "we", RL: "ew" } as const;

/** Offsets closer than a cell's width share a cell. */
const cellStart = (offset: number) => Math.max(0, 2 * Math.round((offset - 1) / 2));

/** The suffix of a node's name that aims an edge at the port at this offset. */
export function portSuffix(offset: number, side: keyof PortOffsets, direction: Direction): string {
  const entering = side === "entering";
  return `:${entering ? "i" : "o"}${cellStart(offset)}:${COMPASS[direction][entering ? 0 : 1]}`;
}

function chunks(length: number): number[] {
  const lengths: number[] = [];
  for (let left = length; left > 0; left -= MAX_CELL) lengths.push(Math.min(left, MAX_CELL));
  return lengths;
}

export function portTable(size: Size, ports: PortOffsets, direction: Direction): string {
  const vertical = isVertical(direction);
  const [breadth, length] = vertical ? [size.width, size.height] : [size.height, size.width];
  const starts = [...new Set([...ports.entering, ...ports.leaving].map(cellStart))];
  const across: { span: number; port?: number }[] = [];
  let reached = 0;
  for (const start of starts.sort((a, b) => a - b)) {
    across.push(...chunks(start - reached).map((span) => ({ span })));
    across.push({ span: PORT_CELL, port: start });
    reached = start + PORT_CELL;
  }
  across.push(...chunks(Math.ceil(breadth) - reached).map((span) => ({ span })));
  const along = [
    { span: 1, side: "i" },
    ...chunks(Math.ceil(length) - 2).map((span) => ({ span, side: "" })),
    { span: 1, side: "o" },
  ];
  if (isReversed(direction)) along.reverse();

  const cell = (a: (typeof across)[number], b: (typeof along)[number]) => {
    const [width, height] = vertical ? [a.span, b.span] : [b.span, a.span];
    const port = b.side && a.port !== undefined ? ` port="${b.side}${a.port}"` : "";
    return `<td width="${width}" height="${height}"${port}></td>`;
  };
  const rows = vertical
    ? along.map((b) => across.map((a) => cell(a, b)))
    : across.map((a) => along.map((b) => cell(a, b)));
  const body = rows.map((cells) => `<tr>${cells.join("")}</tr>`).join("");
  return `shape=plain,fixedsize=false,fontsize=1,label=<<table border="0" cellborder="0" cellspacing="0" cellpadding="0">${body}</table>>`;
}
