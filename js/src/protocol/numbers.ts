/** What is known about each value's numbers. New numbers never change the structure. */

import type { Annotations } from "./annotations";
import type { Comparison } from "./comparison";
import type { Diagnosis } from "./problems";
import type { Reruns } from "./reruns";
import type { Keeping, Part, Stats, Summary } from "./summary";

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

export interface Numbers extends Reruns {
  /** Null where no numbers exist. Decodes a preview, so prefer the next two in loops. */
  summary(row: number, part: Part): Summary | null;
  keeping(row: number, part: Part): Keeping | null;
  stats(row: number, part: Part): Stats | null;
  /**
   * For a large graph, the share of its tensors that Python has read; null once it is through.
   * Until then nothing was checked, `stats` gives none, and only those on show have a summary.
   */
  progress: number | null;
  /** How many were over the budget, and left only their statistics. */
  dropped: Readonly<Record<Part, number>>;
  /** In any value or gradient. */
  hasNaN: boolean;
  hasInf: boolean;
  /** Never about the gradient. */
  exclusion(row: number): Exclusion | null;
  annotations: Annotations;
  /** For a watched parameter: the norm of the optimizer's step over the norm of the weight. */
  updateRatio(row: number): number | null;
  /** Where the first NaN or Inf was born. */
  finding: Finding | null;
  /** Null until Python has had time for it. */
  diagnosis: Diagnosis | null;
  comparison: Comparison | null;
}
