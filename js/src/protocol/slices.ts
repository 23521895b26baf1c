/** Pools and ranks a whole array as the kernel would: graphwidget/view/inspector/slices.py. */

import type { Profile, Ranking, Window } from "./requests";
import type { NdArray } from "./summary";

const RANKED = 10;

const lengthOf = ([start, stop, step]: Window[number]) => Math.ceil((stop - start) / step);

export function isMasked(scalar: number, profile: Profile | null): boolean {
  const masked = profile?.masked;
  return masked ? masked.low <= scalar && scalar <= masked.high : false;
}

/** Visits the elements of a window in order, each with its offset and that of its block. */
function walk(
  { dtype, shape, data }: NdArray,
  window: Window,
  blocks: readonly number[],
  visit: (scalar: number, offset: number, cell: number) => void,
): void {
  const isComplex = dtype.startsWith("complex");
  function scalarAt(offset: number): number {
    if (!isComplex) return Number(data[offset]);
    const parts = [Number(data[2 * offset]), Number(data[2 * offset + 1])];
    return parts.some(Number.isNaN) ? Number.NaN : Math.hypot(...parts);
  }
  function along(axis: number, offset: number, cell: number): void {
    const span = window[axis];
    if (!span) {
      visit(scalarAt(offset), offset, cell);
      return;
    }
    const [length, block] = [lengthOf(span), blocks[axis] ?? 1];
    const [first, firstCell] = [
      offset * (shape[axis] ?? 0) + span[0],
      cell * Math.ceil(length / block),
    ];
    for (let at = 0; at < length; at++) {
      along(axis + 1, first + at * span[2], firstCell + Math.floor(at / block));
    }
  }
  along(0, 0, 0);
}

export function pool(
  array: NdArray,
  window: Window,
  blocks: readonly number[],
  profile: Profile,
): NdArray {
  const cells = window.map((span, axis) => Math.ceil(lengthOf(span) / (blocks[axis] ?? 1)));
  const count = cells.reduce((a, b) => a * b, 1);
  const data = new Float64Array(2 * count).fill(Infinity, 0, count).fill(-Infinity, count);
  const fills = new Float64Array(count).fill(Infinity);
  walk(array, window, blocks, (scalar, _, cell) => {
    if (isMasked(scalar, profile)) {
      fills[cell] = Math.min(fills[cell] ?? 0, scalar);
    } else {
      data[cell] = Math.min(data[cell] ?? 0, scalar);
      data[count + cell] = Math.max(data[count + cell] ?? 0, scalar);
    }
  });
  fills.forEach((fill, cell) => {
    if ((data[cell] ?? 0) > (data[count + cell] ?? 0)) data[cell] = data[count + cell] = fill;
  });
  return { dtype: "float64", shape: [2, ...cells], data };
}

export function rank(array: NdArray, window: Window, profile: Profile): Ranking {
  const { dtype, shape, data } = array;
  const best: { size: number | bigint; offset: number }[] = [];
  let [top, sum] = [-Infinity, 0];
  walk(array, window, [], (scalar, offset) => {
    if (scalar > top) [top, sum] = [scalar, sum * Math.exp(top - scalar) + 1];
    else if (scalar !== -Infinity) sum += Math.exp(scalar - top);
    if (!Number.isFinite(scalar) || isMasked(scalar, profile)) return;
    // Doubles cannot tell the largest integers apart.
    const size = dtype.endsWith("int64") ? (data[offset] ?? 0) : scalar;
    if (size <= (best[RANKED - 1]?.size ?? -Infinity)) return;
    best.splice(best.findLastIndex((other) => other.size >= size) + 1, 0, { size, offset });
    best.length = Math.min(best.length, RANKED);
  });

  const width = dtype.startsWith("complex") ? 2 : 1;
  const elements = data.slice(0, width * best.length);
  best.forEach(({ offset }, at) => {
    elements.set(data.subarray(width * offset, width * (offset + 1)) as never, width * at);
  });
  const strides = shape.map((_, axis) => shape.slice(axis + 1).reduce((a, b) => a * b, 1));
  return {
    indices: best.map(({ offset }) =>
      shape.map((size, axis) => Math.floor(offset / (strides[axis] ?? 1)) % size),
    ),
    elements: { dtype, shape: [best.length], data: elements },
    logSumExp: top + Math.log(sum),
  };
}
