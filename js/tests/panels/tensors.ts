import type { NdArray, Window } from "../../src/protocol";

/** A window of the tensor whose every element is its own flat position. */
export function numbered(shape: readonly number[], window: Window): NdArray {
  const axes = window.map(([start, stop, step]) =>
    Array.from({ length: Math.ceil((stop - start) / step) }, (_, at) => start + at * step),
  );
  const positions = axes.reduce(
    (outer, entries, axis) =>
      outer.flatMap((flat) => entries.map((entry) => flat * (shape[axis] ?? 0) + entry)),
    [0],
  );
  return {
    dtype: "float64",
    shape: axes.map((entries) => entries.length),
    data: Float64Array.from(positions),
  };
}
