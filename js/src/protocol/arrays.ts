/** Arrays of numbers from raw bytes, and windows of them. */

import { entry } from "./packet";
import type { Window } from "./requests";
import type { Elements, NdArray } from "./summary";

interface ElementType {
  new (buffer: ArrayBuffer): Elements;
  BYTES_PER_ELEMENT: number;
}

const ELEMENT_TYPES: Record<string, ElementType> = {
  bool: Uint8Array,
  uint8: Uint8Array,
  int8: Int8Array,
  uint16: Uint16Array,
  int16: Int16Array,
  uint32: Uint32Array,
  int32: Int32Array,
  uint64: BigUint64Array,
  int64: BigInt64Array,
  float32: Float32Array,
  float64: Float64Array,
  complex64: Float32Array,
  complex128: Float64Array,
};

function elementType(dtype: string): ElementType {
  const type = ELEMENT_TYPES[dtype];
  if (!type) throw new Error(`The page cannot read ${dtype} numbers.`);
  return type;
}

export function byteLength(dtype: string, shape: readonly number[]): number {
  const width = elementType(dtype).BYTES_PER_ELEMENT * (dtype.startsWith("complex") ? 2 : 1);
  return shape.reduce((total, size) => total * size, width);
}

/** Copies, since `bytes` need not be aligned. */
export function readArray(dtype: string, shape: readonly number[], bytes: Uint8Array): NdArray {
  const copy = new Uint8Array(bytes.subarray(0, byteLength(dtype, shape)));
  return { dtype, shape, data: new (elementType(dtype))(copy.buffer) };
}

/** The window of a whole row-major array, as the kernel would cut it. */
export function readWindow(
  dtype: string,
  shape: readonly number[],
  bytes: Uint8Array,
  window: Window,
): NdArray {
  const fits = window.every(
    ([start, stop, step], axis) => start >= 0 && stop <= (shape[axis] ?? 0) && step >= 1,
  );
  if (window.length !== shape.length || !fits) throw new Error("The window is out of range.");
  const width = byteLength(dtype, []);
  const sizes = window.map(([start, stop, step]) => Math.max(0, Math.ceil((stop - start) / step)));
  let offsets = [0];
  window.forEach(([start, , step], axis) => {
    const stride = byteLength(dtype, shape.slice(axis + 1));
    const along = Array.from({ length: entry(sizes, axis) }, (_, i) => (start + i * step) * stride);
    offsets = offsets.flatMap((offset) => along.map((shift) => offset + shift));
  });
  const cut = new Uint8Array(offsets.length * width);
  offsets.forEach((offset, element) => {
    for (let byte = 0; byte < width; byte++) {
      cut[element * width + byte] = entry(bytes, offset + byte);
    }
  });
  return readArray(dtype, sizes, cut);
}
