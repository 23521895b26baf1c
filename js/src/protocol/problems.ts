/** The mirror of graphwidget/view/wire/findings.py. */

export type Severity = "error" | "warning" | "note";

/** A finding of `diagnose`. */
export interface Problem {
  rule: string;
  severity: Severity;
  /** The place to fix; null if that is not in the graph. */
  nodeId: number | null;
  /** The nodes that explain it. */
  related: number[];
  message: string;
}

export interface Diagnosis {
  /** The gravest first. */
  problems: Problem[];
  /** By rule, why it could not be checked. */
  unchecked: Record<string, string>;
}
