/** What the page may ask about a tensor that stays in the kernel. */

import type { NdArray, Part } from "./summary";

/** The most elements that one window may hold. */
export const MAX_WINDOW_ELEMENTS = 1 << 18;

/** The most labels that one request may ask for. */
export const MAX_LABELS = 1024;

/** "attention" is the weights of the fused op that made the value, worked out on request. */
export type TensorPart = Part | "attention";

export interface TensorAddress {
  /** `GraphValue.row` in the graph that is being shown. */
  row: number;
  part: TensorPart;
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

/** The largest finite elements of a window that no mask fills, the largest first. */
export interface Ranking {
  indices: number[][];
  elements: NdArray;
  /** Over all elements of the window: what their softmax divides by. */
  logSumExp: number;
}

/** The type of a tensor that the structure does not list. */
export interface Outline {
  shape: number[];
  dtype: string;
  labelled: boolean[];
}

/** Labels along an axis, for one sample or for all. Without an axis, the text of token ids. */
export interface LabelQuery {
  axis: number | null;
  sample: number | null;
  positions: number[];
}

/**
 * All wait as long as the kernel is busy, and reject with a message for the user when the numbers
 * cannot be had. Aborting rejects, and drops a request that has not been sent yet.
 */
export interface TensorQueries {
  window(address: TensorAddress, window: Window, signal: AbortSignal): Promise<NdArray>;
  /**
   * Parts a window into blocks of so many entries per axis. Gives the least element of each, then
   * the largest. A NaN is both. A mask's finite fill counts only in a block of nothing else.
   */
  pooled(
    address: TensorAddress,
    window: Window,
    blocks: readonly number[],
    signal: AbortSignal,
  ): Promise<NdArray>;
  largest(address: TensorAddress, window: Window, signal: AbortSignal): Promise<Ranking>;
  profile(address: TensorAddress, signal: AbortSignal): Promise<Profile>;
  outline(address: TensorAddress, signal: AbortSignal): Promise<Outline>;
  /** One per position; empty where it has none. */
  labels(address: TensorAddress, query: LabelQuery, signal: AbortSignal): Promise<string[]>;
}
