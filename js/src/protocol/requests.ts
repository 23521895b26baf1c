/** What the page may ask about a tensor that stays in the kernel. */

import type { Part } from "./summary";

/** The most elements that one window may hold. */
export const MAX_WINDOW_ELEMENTS = 1 << 18;

export interface TensorAddress {
  /** `GraphValue.row` in the graph that is being shown. */
  row: number;
  part: Part;
  /** In a comparison: the other run, or B − A. Left out, the shown graph. */
  side?: "a" | "diff";
}

/** One `[start, stop, step]` per axis, within the shape. The reply has the same rank. */
export type Window = readonly (readonly [start: number, stop: number, step: number])[];

/** Facts about a whole tensor. Complex numbers count by their magnitude. */
export interface Profile {
  /** Equal bins from `low` to `high`, over finite elements that are no mask constants. */
  histogram: { low: number; high: number; counts: number[] } | null;
  /** The finite elements that a mask fills, which are left out of the histogram. */
  masked: { count: number; low: number; high: number } | null;
  /** The index of the first NaN, the first Inf, and the extremes of the histogram. */
  places: Partial<Record<"nan" | "inf" | "min" | "max", number[]>>;
}
