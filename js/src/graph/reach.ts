/** What feeds a node and what follows it. An op depends on all that its bodies return. */

import { each, type Graph, type GraphNode, type Steps } from "../protocol";
import { append } from "./collections";
import { rowOf } from "./parts";

type Step = (node: GraphNode, visit: (other: GraphNode) => void) => void;

const producerStep: Step = (node, visit) => {
  for (const value of node.inputs) visit(value.producer);
  for (const body of node.bodies) for (const value of body.returned) visit(value.producer);
};

function consumerStep(graph: Graph): Step {
  const runners = new Map<GraphNode, GraphNode[]>();
  for (const node of graph.nodes) {
    for (const body of node.bodies) {
      for (const { producer } of body.returned) append(runners, producer, node);
    }
  }
  return (node, visit) => {
    for (const value of node.outputs) value.consumers.forEach(visit);
    runners.get(node)?.forEach(visit);
  };
}

function reach(starts: Iterable<GraphNode>, step: Step, hops: number): Set<GraphNode> {
  const seen = new Set(starts);
  const visit = (node: GraphNode) => void seen.add(node);
  // A set is iterated in the order of adding, so it is the queue of the search too.
  let [done, hop, hopEnd] = [0, 0, seen.size];
  for (const node of seen) {
    if (done++ === hopEnd) [hop, hopEnd] = [hop + 1, seen.size];
    if (hop >= hops) break;
    step(node, visit);
  }
  return seen;
}

/** The starts and all that feeds them. */
export function upstream(starts: Iterable<GraphNode>, hops = Infinity): Set<GraphNode> {
  return reach(starts, producerStep, hops);
}

/** The starts and all that follows them. */
export function downstream(
  graph: Graph,
  starts: Iterable<GraphNode>,
  hops = Infinity,
): Set<GraphNode> {
  return reach(starts, consumerStep(graph), hops);
}

/** Whether a node is a start or lies on that side of one. A `Set` of a million would be slow. */
export function* reachTest(
  graph: Graph,
  starts: readonly GraphNode[],
  side: "upstream" | "downstream",
): Steps<(node: GraphNode) => boolean> {
  const step = side === "upstream" ? producerStep : consumerStep(graph);
  const seen = new Uint8Array(graph.values.length);
  const queue: GraphNode[] = [];
  function visit(node: GraphNode) {
    const row = rowOf(node);
    if (!seen[row]) queue.push(node);
    seen[row] = 1;
  }
  yield* each(starts, visit);
  yield* each(queue, (node) => step(node, visit));
  queue.length = 0;
  return (node) => seen[rowOf(node)] === 1;
}

/** All within `hops` steps before or after the starts, for `TreeOptions.only`. */
export function neighbourhood(
  graph: Graph,
  starts: readonly GraphNode[],
  hops: number,
): Set<GraphNode> {
  return new Set([...upstream(starts, hops), ...downstream(graph, starts, hops)]);
}
