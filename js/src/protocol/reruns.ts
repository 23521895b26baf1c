/** Running the traced call again. The mirror of view/runner.py and view/what_if.py. */

import type { TensorPart, Window } from "./requests";

export type EditKind = "zero" | "scale" | "mean";

/** A choice from a fixed list. The page never sends code. */
export type RunAction =
  | { action: "recompute"; row: number; part: TensorPart }
  | { action: "edit"; row: number; edit: EditKind; factor: number; window: Window | null }
  | { action: "profile" }
  | { action: "back" };

export interface RunStatus {
  action: RunAction["action"];
  /** waiting: the kernel has not begun, as while a cell runs. */
  state: "waiting" | "running" | "failed" | "stopped";
  /** What the kernel is at, and how much of that is done. A short run tells neither. */
  task?: string;
  share?: number;
  canStop?: boolean;
  error?: string;
}

/** The graph on show is a run with the page's edits, compared with the original. */
export interface WhatIf {
  edits: readonly string[];
  /** The sample that the last edit touched. */
  sample: number;
}

export interface Reruns {
  /** How long the call took to record. Null if the graph has none to run again. */
  callSeconds: number | null;
  whatIf: WhatIf | null;
}
