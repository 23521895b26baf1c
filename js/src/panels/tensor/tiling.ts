/** The one-click ways to see all heads or channels of a tensor side by side. */

import type { GraphNode, Meaning } from "../../protocol";
import { pixelAxes } from "./meaning";
import { type Index, longAxes } from "./slice";

/** The tiled axis, then rows and columns. */
type Axes = readonly [number, number, number];

export interface Tiling {
  axes: Axes;
  noun: string;
  label: string;
}

const NOUNS: Record<string, string> = {
  batch: "sample",
  head: "head",
  channel: "channel",
  token: "token",
};

export function tilingsOf(shape: Index, node: GraphNode, meaning?: Meaning): Tiling[] {
  const long = longAxes(shape);
  const pixels = meaning && pixelAxes(meaning);
  const plane = pixels?.every((axis) => long.includes(axis)) ? pixels : long.slice(-2);
  const [rows, columns] = plane;
  const others = long.filter((axis) => !plane.includes(axis));
  if (
    rows === undefined ||
    columns === undefined ||
    !(meaning?.image || meaning?.names.some(Boolean))
  ) {
    return guessedTilings(shape, node);
  }
  const { names, image } = meaning;
  // Images are worth seeing side by side along any axis; other tensors along the innermost.
  const tiled = others.filter((axis) => axis === image?.filters);
  return (tiled.length > 0 ? tiled : pixels ? others.slice(-2) : others.slice(-1)).map((axis) => {
    const noun = axis === image?.filters ? "filter" : (NOUNS[names[axis] ?? ""] ?? "slice");
    return { axes: [axis, rows, columns], noun, label: `All ${shape[axis]} ${noun}s` };
  });
}

/** For axes without names, the nouns are a guess from the op and the shape. */
function guessedTilings(shape: Index, node: GraphNode): Tiling[] {
  const [tiled, rows, columns] = longAxes(shape).slice(-3);
  if (tiled === undefined || rows === undefined || columns === undefined) return [];
  const last: Axes = [tiled, rows, columns];
  const tiling = (noun: string, axes: Axes = last) => ({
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
