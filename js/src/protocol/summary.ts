/** One tensor as the page knows it: its state, its statistics and some of its elements. */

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

export type Keeping = Pick<Summary, "state" | "storage">;
