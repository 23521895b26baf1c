/** The one-click ways to see all heads or channels of a tensor side by side. */

import type { GraphNode } from "../../protocol";
import { type Index, longAxes } from "./slice";

type Noun = "head" | "channel" | "filter" | "slice";
/** The tiled axis, then rows and columns. */
type Axes = readonly [number, number, number];

export interface Tiling {
  axes: Axes;
  noun: Noun;
  label: string;
}

/** A tensor does not say what its axes mean, so the nouns are a guess from its op and shape. */
export function tilingsOf(shape: Index, node: GraphNode): Tiling[] {
  const [tiled, rows, columns] = longAxes(shape).slice(-3);
  if (tiled === undefined || rows === undefined || columns === undefined) return [];
  const last: Axes = [tiled, rows, columns];
  const tiling = (noun: Noun, axes: Axes = last) => ({
    axes,
    noun,
    label: `All ${shape[axes[0]]} ${noun}s`,
  });

  const [first, second, third, fourth] = shape;
  if (shape.length !== 4 || rows !== 2) {
    const isImage = shape.length === 3 && /conv|pool/i.test(node.op);
    return [tiling(isImage ? "channel" : "slice")];
  }
  if (node.kind === "parameter") {
    if (third === fourth) return [tiling("filter", [0, 2, 3])];
    return [first === second && first !== 1 ? tiling("filter", [3, 0, 1]) : tiling("slice")];
  }
  if (tiled !== 1) return [tiling("slice")];
  const context = [node, ...node.inputs.map(({ producer }) => producer)]
    .map(({ op, cluster }) => `${op} ${cluster?.path} ${cluster?.className}`)
    .join();
  if (/att(n|ention)|softmax/i.test(context)) {
    // Otherwise it may as well be [batch, tokens, heads, size].
    const isMap = third === fourth || /softmax/i.test(node.op);
    return [tiling(isMap ? "head" : "slice")];
  }
  const channelsLast = second === third && third !== fourth;
  return channelsLast ? [tiling("channel", [3, 1, 2]), tiling("slice")] : [tiling("channel")];
}
