/** The one-click ways to see all heads or channels of a tensor side by side. */

import type { GraphNode } from "../../protocol";
import { type Index, longAxes } from "./slice";

export interface Tiling {
  /** The tiled axis, then rows and columns. */
  axes: readonly [number, number, number];
  noun: "head" | "channel" | "slice";
  label: string;
}

export function tilingsOf(shape: Index, node: GraphNode): Tiling[] {
  const [tiled, rows, columns] = longAxes(shape).slice(-3);
  if (tiled === undefined || rows === undefined || columns === undefined) return [];
  const context = `${node.op} ${node.cluster?.path} ${node.cluster?.className}`;
  const attends = /att(n|ention)|softmax/i.test(context) && node.kind !== "parameter";
  const isImage = shape.length >= 4 || /conv|pool/i.test(node.op);
  // Heads lie on the third axis from the end, unless the tensor is [batch, tokens, heads, size].
  const isMap = shape[rows] === shape[columns] || /softmax|attention/i.test(node.op);
  let noun: Tiling["noun"] = "slice";
  if (attends && isMap && shape.length === 4 && tiled === 1) noun = "head";
  else if (!attends && isImage && tiled === (shape.length === 3 ? 0 : 1)) {
    noun = "channel";
  }

  const channelsLast = shape.length === 4 && shape[1] === shape[2] && shape[2] !== shape[3];
  if (channelsLast && !attends && tiled === 1) {
    return [
      { axes: [3, 1, 2], noun: "channel", label: `All ${shape[3]} channels` },
      { axes: [1, 2, 3], noun: "slice", label: `All ${shape[1]} slices` },
    ];
  }
  return [{ axes: [tiled, rows, columns], noun, label: `All ${shape[tiled]} ${noun}s` }];
}
