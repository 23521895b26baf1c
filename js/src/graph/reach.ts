/** What feeds a node and what follows it. An op depends on all that its bodies return. */

import type { Graph, GraphNode } from "../protocol";
import { append } from "./collections";

type Step = (node: GraphNode) => Iterable<GraphNode>;

function* producersOf(node: GraphNode): Iterable<GraphNode> {
  for (const value of node.inputs) yield value.producer;
  for (const body of node.bodies) for (const value of body.returned) yield value.producer;
}

function consumerStep(graph: Graph): Step {
  const runners = new Map<GraphNode, GraphNode[]>();
  for (const node of graph.nodes) {
    for (const body of node.bodies) {
      for (const { producer } of body.returned) append(runners, producer, node);
    }
  }
  return function* (node) {
    for (const value of node.outputs) yield* value.consumers;
    yield* runners.get(node) ?? [];
  };
}

function reach(starts: Iterable<GraphNode>, step: Step, hops: number): Set<GraphNode> {
  const seen = new Set(starts);
  let front = [...seen];
  for (let hop = 0; hop < hops && front.length; hop++) {
    const next: GraphNode[] = [];
    for (const node of front) {
      for (const other of step(node)) {
        if (seen.has(other)) continue;
        seen.add(other);
        next.push(other);
      }
    }
    front = next;
  }
  return seen;
}

/** The starts and all that feeds them. */
export function upstream(starts: Iterable<GraphNode>, hops = Infinity): Set<GraphNode> {
  return reach(starts, producersOf, hops);
}

/** The starts and all that follows them. */
export function downstream(
  graph: Graph,
  starts: Iterable<GraphNode>,
  hops = Infinity,
): Set<GraphNode> {
  return reach(starts, consumerStep(graph), hops);
}

/** All within `hops` steps before or after the starts, for `TreeOptions.only`. */
export function neighbourhood(
  graph: Graph,
  starts: readonly GraphNode[],
  hops: number,
): Set<GraphNode> {
  return new Set([...upstream(starts, hops), ...downstream(graph, starts, hops)]);
}
