/** What a value's axes mean. The mirror of graphwidget/view/inspector/meanings.py. */

import { type Bytes, entry, unpack } from "./packet";

/** The elements along `axis` say how likely each word or class is, or how much a key is heeded. */
export interface Scores {
  axis: number;
  kind: "logits" | "probabilities" | "attention";
  /** They are for the word after their position. A masked model's are for the word at it. */
  isNext?: boolean;
}

/** The axes of an image in red, green and blue, or of a first layer's filters. */
export interface ImageAxes {
  color: number;
  rows: number;
  columns: number;
  filters: number | null;
}

export interface Meaning {
  names: readonly (string | null)[];
  /** Per axis: whether it has labels to ask for. */
  labelled: readonly boolean[];
  /** Its elements are token ids. */
  holdsTokens: boolean;
  scores: Scores | null;
  image: ImageAxes | null;
  /** It is the result of a fused attention op, whose maps may be asked for. */
  hasAttention: boolean;
}

/** By row. */
export async function decodeMeanings(bytes: Bytes): Promise<Meaning[]> {
  const { header } = await unpack<{ meanings: Meaning[]; rows: number[] }>(bytes);
  return header.rows.map((at) => entry(header.meanings, at));
}

/** The axis along which labels may differ. `batch_axis_of` in Python finds the same. */
export function sampleAxis({ names }: Pick<Meaning, "names">): number | null {
  const axis = names.findIndex((name) => name?.split("*").includes("batch"));
  return axis < 0 ? null : axis;
}
