/** What a cluster holds, and the values that cross its wall: as `Cluster` has them in Python. */

import type { Graph, GraphCluster, GraphNode, GraphValue } from "../../protocol";
import { byteCount, elementCount } from "../../state/sizes";
import { oncePer } from "../parts/memo";

export interface ClusterFacts {
  ops: GraphNode[];
  /** Without the parameters. */
  inputs: GraphValue[];
  outputs: GraphValue[];
  /** Held inside or read from inside, each once: a shared weight counts wherever it is used. */
  parameters: GraphValue[];
}

export const clusterFacts = oncePer((cluster: GraphCluster, graph: Graph): ClusterFacts => {
  const clusters = [cluster];
  for (const each of clusters) for (const child of each.children) clusters.push(child);
  const nodes = clusters.flatMap(({ members }) => members).sort((a, b) => a.id - b.id);
  const inside = new Set(nodes);
  const results = new Set(graph.outputs.map(({ value }) => value));
  const isParameter = ({ producer }: GraphValue) => producer.kind === "parameter";

  const made = nodes.flatMap(({ outputs }) => outputs);
  const read = nodes
    .flatMap(({ inputs }) => inputs)
    .filter(({ producer }) => !inside.has(producer));
  const bodyArguments = cluster.members
    .filter(({ kind }) => cluster.isBody && kind === "input")
    .flatMap(({ outputs }) => outputs);
  const leaving = made.filter(
    (value) =>
      !isParameter(value) &&
      (results.has(value) || value.consumers.some((consumer) => !inside.has(consumer))),
  );
  return {
    ops: nodes.filter(({ kind }) => kind === "op" || kind === "statement"),
    inputs: [...new Set([...bodyArguments, ...read.filter((value) => !isParameter(value))])],
    outputs: [...new Set([...cluster.returned, ...leaving])],
    parameters: [...new Set([...made, ...read].filter(isParameter))],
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
