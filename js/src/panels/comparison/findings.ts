/** A comparison, sorted into what its banner lists. */

import { oncePer } from "../../graph/memo";
import type { Comparison, Difference, Graph, GraphNode, GraphValue, Part } from "../../protocol";
import { roundedFloat } from "../../text/digits";
import { PARTS } from "../../text/types";

export interface Compared {
  value: GraphValue;
  part: Part;
  difference: Difference;
}

export interface Findings {
  /** The values that differ, largest error first, then the gradients. */
  worst: Compared[];
  notCompared: Compared[];
  added: GraphNode[];
  changed: { node: GraphNode; text: string }[];
}

export const findingsOf = oncePer((comparison: Comparison, graph: Graph): Findings => {
  const added = comparison.addedNodeIds.flatMap((id) => graph.nodeById.get(id) ?? []);
  const changed = comparison.changed.flatMap(({ nodeId, text }) => {
    const node = graph.nodeById.get(nodeId);
    return node ? [{ node, text }] : [];
  });
  const found: Findings = { worst: [], notCompared: [], added, changed };
  for (const value of graph.values) {
    const row = comparison.rows[value.row];
    if (!row?.partner) continue;
    for (const part of PARTS) {
      const difference = row[part];
      if (!difference) continue;
      if (difference.verdict === "not compared")
        found.notCompared.push({ value, part, difference });
      if (difference.verdict === "differs") found.worst.push({ value, part, difference });
    }
  }
  // Two infinite errors give NaN, and keep their order.
  found.worst.sort(
    (a, b) =>
      Number(a.part === "grad") - Number(b.part === "grad") ||
      (b.difference.error ?? 0) - (a.difference.error ?? 0) ||
      0,
  );
  return found;
});

export function errorText({ error }: Difference): string {
  if (error === null) return "";
  return Number.isFinite(error) ? `error ${roundedFloat(error, 3)}` : "shapes or NaNs disagree";
}
