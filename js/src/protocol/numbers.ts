/** What is known about each value's numbers. New numbers never change the structure. */

import type { Comparison } from "./comparison";

export type Elements =
  | Uint8Array
  | Int8Array
  | Uint16Array
  | Int16Array
  | Uint32Array
  | Int32Array
  | BigUint64Array
  | BigInt64Array
  | Float32Array
  | Float64Array;

/** Row-major. bool is one byte; complex holds two entries per element; narrow floats are widened. */
export interface NdArray {
  /** bool, (u)int8 to (u)int64, float32, float64, complex64 or complex128. */
  dtype: string;
  shape: readonly number[];
  data: Elements;
}

/** The first five cover the finite elements, and are null where there are none. */
export interface Stats {
  min: number | null;
  max: number | null;
  mean: number | null;
  std: number | null;
  norm: number | null;
  nan: number;
  inf: number;
  zeros: number;
  /** `min` and `max` as decimal text, for integers that a double cannot hold. */
  exactRange: readonly [string, string] | null;
}

/**
 * kept: every element can be asked for. live: read from the user's own weight, unchanged so far.
 * changed: that weight has been written since; any statistics here are of the one that ran.
 * dropped: only statistics and preview were kept. text: a dump's printed form, or strings.
 */
export type TensorState = "kept" | "live" | "changed" | "dropped" | "text";

export interface Summary {
  state: TensorState;
  /** The statistics and the preview follow after the first picture. */
  pending: boolean;
  stats: Stats | null;
  /** The leading corner, of the value's own rank: at most 4 × 4, or 16 along one axis. */
  preview: NdArray | null;
  text: string | null;
  /** In hexadecimal, with its `0x`. */
  address: string | null;
  /** Equal for tensors that share memory; null for one that shares with none. */
  storage: number | null;
}

export type Part = "value" | "grad";

export interface Finding {
  nodeId: number;
  phase: "forward" | "backward" | "update";
  /** What the node has to do with it: `Role` in graphwidget/analysis/blame/finding.py. */
  role: "made" | "brought" | "code" | "updated" | "unrecorded";
  message: string;
}

/** A value has elements that are no results. The other fields are about the rest. */
export interface Exclusion {
  kind: "mask" | "unwritten";
  /** The largest finite magnitude; null if there is none, or the elements were not kept. */
  largest: number | null;
  nan: number;
  inf: number;
}

export type Keeping = Pick<Summary, "state" | "storage">;

export interface Numbers {
  /** Null where no numbers exist. Decodes a preview, so prefer the next two in loops. */
  summary(row: number, part: Part): Summary | null;
  keeping(row: number, part: Part): Keeping | null;
  stats(row: number, part: Part): Stats | null;
  /** In any value or gradient. */
  hasNaN: boolean;
  hasInf: boolean;
  /** Never about the gradient. */
  exclusion(row: number): Exclusion | null;
  /** For a watched parameter: the norm of the optimizer's step over the norm of the weight. */
  updateRatio(row: number): number | null;
  /** Where the first NaN or Inf was born. */
  finding: Finding | null;
  comparison: Comparison | null;
}
