/** How much a value holds, going by its shape and dtype. */

import type { GraphValue } from "../protocol";

/** Null where an axis is symbolic or unknown. */
export function elementCount({ shape }: GraphValue): number | null {
  if (shape === null) return null;
  let count = 1;
  for (const size of shape) {
    if (typeof size !== "number") return null;
    count *= size;
  }
  return count;
}

export function byteCount(value: GraphValue): number | null {
  const count = elementCount(value);
  const bits = value.dtype === "bool" ? 8 : Number(value.dtype?.match(/\d+/)?.[0]);
  return count === null || !bits ? null : Math.ceil((count * bits) / 8);
}
