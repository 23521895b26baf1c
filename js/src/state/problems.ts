/** Which boxes `diagnose` has something to say about, and how each weight took part in training. */

import type { Graph, GraphNode, GraphValue, Numbers, Problem } from "../protocol";

/** A NaN's origin and the op that raised have marks and banners of their own. */
export const hasOwnMark = ({ rule, severity }: Problem) =>
  severity === "error" && (rule === "nonfinite" || rule === "raised");

/** The problems at some nodes, the gravest first. */
export type ProblemFinder = (nodes: Iterable<GraphNode>) => Problem[];

/** Null where there is nothing to find, which saves a walk through every folded group. */
export function problemFinder({ diagnosis }: Numbers): ProblemFinder | null {
  const placed = diagnosis?.problems.filter((one) => one.nodeId !== null && !hasOwnMark(one));
  if (!placed?.length) return null;
  return (nodes) => {
    const ids = new Set(Array.from(nodes, ({ id }) => id));
    return placed.filter(({ nodeId }) => ids.has(nodeId as number));
  };
}

export const WEIGHT_STATES = ["trainable", "frozen", "no gradient"] as const;
export type WeightState = (typeof WEIGHT_STATES)[number];

/** Undefined where the source does not tell, as a model file does not. */
export function weightState(
  graph: Graph,
  numbers: Numbers,
  { producer, row }: GraphValue,
): WeightState | undefined {
  if (producer.kind !== "parameter") return undefined;
  const { annotations } = numbers;
  if (numbers.keeping(row, "grad")) return "trainable";
  if (annotations.ofNode("frozen", producer.id)) return "frozen";
  const last = annotations.ofGraph<{ position: number }[]>("passes")?.at(-1);
  // A pass that failed, or that came before the weight ran, says nothing about it.
  if (last && last.position > producer.id && !graph.error) return "no gradient";
  return last || annotations.ofGraph("knows_modes") ? "trainable" : undefined;
}
