/** The tensors that a cluster's figures add up. */

import { byteCount, elementCount } from "../../graph";
import { oncePer } from "../../graph/memo";
import type { GraphCluster, GraphValue } from "../../protocol";

export const contentsOf = oncePer((cluster: GraphCluster) => {
  const clusters = [cluster];
  for (const { children } of clusters) for (const child of children) clusters.push(child);
  const nodes = clusters.flatMap(({ members }) => members).sort((a, b) => a.id - b.id);
  const touched = new Set(nodes.flatMap(({ inputs, outputs }) => [...inputs, ...outputs]));
  return {
    /** Held inside or read from inside: a shared weight counts wherever it is used. */
    parameters: [...touched].filter(({ producer }) => producer.kind === "parameter"),
    results: nodes.filter(({ kind }) => kind === "op").flatMap(({ outputs }) => outputs),
    bodyArguments: cluster.members
      .filter(({ kind }) => cluster.isBody && kind === "input")
      .flatMap(({ outputs }) => outputs),
  };
});

/** `complete` is false where some shape or dtype is unknown, so the sum is a lower bound. */
export function total(values: readonly GraphValue[], unit: "elements" | "bytes") {
  const sizes = values.map(unit === "bytes" ? byteCount : elementCount);
  return {
    sum: sizes.reduce<number>((sum, size) => sum + (size ?? 0), 0),
    complete: !sizes.includes(null),
  };
}
