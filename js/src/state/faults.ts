/** Which nodes hold a NaN or an Inf, and where it began. */

import type { Finding, Graph, GraphNode, GraphValue, Numbers, Part } from "../protocol";
import { type Flaw, flawOf, worse } from "./flaws";

export interface Fault {
  /** The finding is here. */
  origin: boolean;
  /** The worst that there is, such as "NaN origin", "Inf" or "NaN grad". */
  text: string;
  /** For where `text` has no room. */
  brief: string;
  /** The gradients' flaw, where `text` is about the values. */
  gradient: string | null;
}

/** The worst fault among some nodes: the origin, else a NaN, else an Inf. */
export type FaultFinder = (nodes: Iterable<GraphNode>) => Fault | null;

/** Only an op that made it is its origin. */
const ROLE_WORDS: Record<Finding["role"], (flaw: string) => string> = {
  made: (flaw) => `${flaw} origin`,
  brought: (flaw) => `${flaw} brought in`,
  code: (flaw) => `${flaw} set here`,
  updated: () => "optimizer's NaN/Inf",
  unrecorded: () => "unrecorded NaN/Inf",
};

/** Null where there is nothing to find, which saves a walk through every folded group. */
export function faultFinder(graph: Graph, numbers: Numbers): FaultFinder | null {
  const { finding } = numbers;
  if (!finding && !numbers.hasNaN && !numbers.hasInf) return null;
  const origin = finding && graph.nodeById.get(finding.nodeId);

  const flawIn = (values: readonly GraphValue[], part: Part) =>
    values.reduce<Flaw | null>((worst, { row }) => worse(worst, flawOf(numbers, row, part)), null);

  return (nodes) => {
    let [value, grad, hasOrigin]: [Flaw | null, Flaw | null, boolean] = [null, null, false];
    for (const node of nodes) {
      hasOrigin ||= node === origin;
      value = worse(value, flawIn(node.outputs, "value"));
      grad = worse(grad, flawIn(node.outputs, "grad"));
    }
    const gradient = grad && `${grad} grad`;
    if (!(hasOrigin && finding && origin)) {
      const text = value ?? gradient;
      return text ? { origin: false, text, brief: text, gradient: value && gradient } : null;
    }
    const words = ROLE_WORDS[finding.role];
    if (finding.phase !== "backward") {
      const flaw = flawIn(origin.outputs, "value");
      const brief = finding.role === "updated" ? "optimizer" : (flaw ?? "unrecorded");
      return { origin: true, text: words(flaw ?? "NaN"), brief, gradient };
    }
    // An op's backward step writes the gradients of its inputs.
    const sent = flawIn([...origin.inputs, ...origin.outputs], "grad") ?? "NaN";
    return { origin: true, text: words(`${sent} grad`), brief: `${sent} grad`, gradient: null };
  };
}
