/** What a cluster or a group holds, reads and hands on. Worked out on first use. */

import type { Graph, GraphCluster, GraphNode, GraphValue } from "../protocol";
import { cached } from "./collections";
import type { GroupItem, Tree } from "./items";
import { oncePer } from "./memo";
import { membersOf } from "./parts";
import { byteCount, elementCount } from "./sizes";
import { nodesIn } from "./visibility";

export interface Facts {
  /** Nodes that compute: inputs and weights are not counted. */
  ops: number;
  /** Elements of the parameters that it holds or reads, each parameter once. */
  parameterCount: number;
  parameterBytes: number;
  /** Values from outside, weights apart. */
  inputs: GraphValue[];
  /** What it returned, then whatever else is read outside or is an output of the graph. */
  outputs: GraphValue[];
}

const known = new WeakMap<GraphCluster | GroupItem, Facts>();
const graphOutputs = new WeakMap<Graph, Set<GraphValue>>();

export function clusterFacts(graph: Graph, cluster: GraphCluster): Facts {
  return cached(known, cluster, () => factsOf(graph, membersOf([cluster]), cluster.returned));
}

export function groupFacts(tree: Tree, group: GroupItem): Facts {
  if (group.cluster) return clusterFacts(tree.graph, group.cluster);
  return cached(known, group, () => factsOf(tree.graph, nodesIn(group), []));
}

/** The nodes that a group stands for, with the weights that are rows in their boxes. */
export const nodesWithWeights = oncePer((group: GroupItem): readonly GraphNode[] => {
  const nodes = nodesIn(group);
  const weights = new Set<GraphNode>();
  for (const { inputs } of nodes) {
    for (const { producer } of inputs) if (producer.kind === "parameter") weights.add(producer);
  }
  for (const node of nodes) if (node.kind === "parameter") weights.delete(node);
  return nodes.concat([...weights]);
});

const isWeight = ({ kind }: GraphNode) => kind === "parameter" || kind === "constant";

function factsOf(graph: Graph, nodes: GraphNode[], returned: readonly GraphValue[]): Facts {
  const results = cached(graphOutputs, graph, () => new Set(graph.outputs.map((o) => o.value)));
  const inside = new Set(nodes.sort((a, b) => a.id - b.id));
  const parameters = new Set<GraphValue>();
  const inputs = new Set<GraphValue>();
  const outputs = new Set(returned);
  let ops = 0;
  for (const node of nodes) {
    if (node.kind === "op" || node.kind === "statement") ops++;
    for (const value of node.inputs) {
      if (value.producer.kind === "parameter") parameters.add(value);
      if (!inside.has(value.producer) && !isWeight(value.producer)) inputs.add(value);
    }
    for (const value of node.outputs) {
      if (node.kind === "parameter") parameters.add(value);
      const readOutside = !isWeight(node) && value.consumers.some((other) => !inside.has(other));
      if (readOutside || results.has(value)) outputs.add(value);
    }
  }
  let parameterCount = 0;
  let parameterBytes = 0;
  for (const value of parameters) {
    parameterCount += elementCount(value) ?? 0;
    parameterBytes += byteCount(value) ?? 0;
  }
  return { ops, parameterCount, parameterBytes, inputs: [...inputs], outputs: [...outputs] };
}
