/** Which nodes hold a NaN or an Inf, and where it began. */

import { downstream, upstream } from "../graph";
import type { Graph, GraphNode, Numbers, Part } from "../protocol";

export interface Fault {
  /** It was born here, rather than passed in. */
  origin: boolean;
  text: string;
}

/** The worst fault among some nodes: the origin, else a NaN, else an Inf. */
export type FaultFinder = (nodes: Iterable<GraphNode>) => Fault | null;

/** Null where there is nothing to find, which saves a walk through every folded group. */
export function faultFinder(graph: Graph, numbers: Numbers): FaultFinder | null {
  const { finding } = numbers;
  if (!finding && !numbers.hasNaN) return null;
  const origin = finding && graph.nodeById.get(finding.nodeId);
  // After a forward fault every gradient is NaN, which would mark healthy nodes too.
  const part: Part = finding?.phase === "backward" ? "grad" : "value";
  const suffix = part === "grad" ? " grad" : "";
  // An Inf that does not come from the origin is a mask.
  const touched = origin && (part === "grad" ? upstream([origin]) : downstream(graph, [origin]));

  function kindAt(node: GraphNode): "NaN" | "Inf" | null {
    // An op's backward step writes the gradients of its inputs.
    const values =
      node === origin && part === "grad" ? [...node.inputs, ...node.outputs] : node.outputs;
    let kind: "Inf" | null = null;
    for (const { row } of values) {
      const stats = numbers.stats(row, part);
      if (stats?.nan) return "NaN";
      if (stats?.inf && touched?.has(node)) kind = "Inf";
    }
    return kind;
  }

  return (nodes) => {
    let worst: string | null = null;
    for (const node of nodes) {
      if (node === origin) return { origin: true, text: `${kindAt(node) ?? "NaN"}${suffix}` };
      if (worst !== "NaN") worst = kindAt(node) ?? worst;
    }
    return worst ? { origin: false, text: `${worst}${suffix}` } : null;
  };
}
