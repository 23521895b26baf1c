/** Finds loops: stretches of a run that do the same again and again, with the same weights. */

import {
  each,
  type Graph,
  type GraphCluster,
  type GraphNode,
  isCluster,
  type Source,
  type Steps,
} from "../../protocol";
import { cached } from "../collections";
import { oncePerInSteps } from "../memo";
import { membersOf, rowOf } from "../parts";
import { type Entry, isGiven, repetitionsIn } from "./repetition";

export interface Loop {
  /** The same for another run of the same code. */
  key: string;
  label: string;
  /** The cluster that holds it. */
  parent: GraphCluster | null;
  calls: Call[];
}

/** One pass through a loop. */
export interface Call {
  loop: Loop;
  index: number;
  /** Those directly in the loop's parent. */
  nodes: GraphNode[];
  clusters: GraphCluster[];
}

/** The call on show, for each loop that is rolled up. */
export type ShownCalls = ReadonlyMap<Loop, Call>;

export interface Loops {
  /** None lies inside another. */
  all: readonly Loop[];
  /** The nodes that lie in no call. */
  outside: readonly GraphNode[];
  callOf(target: GraphNode | GraphCluster): Call | undefined;
}

const NONE: never[] = [];

const computes = ({ kind }: GraphNode) => kind === "op" || kind === "statement";

/** A module's second call is `name#2`. */
export const stemOf = ({ label, isBody }: GraphCluster): string =>
  isBody ? "" : label.replace(/#\d+$/, "");

export const loopsOf = oncePerInSteps(function* (graph: Graph): Steps<Loops> {
  if (graph.dot) return { all: [], outside: graph.nodes, callOf: () => undefined };
  const all: Loop[] = [];
  const ofCluster = new Map<GraphCluster, Call>();
  const ofRow = new Array<Call | undefined>(graph.values.length).fill(undefined);
  const entriesOf = yield* entryMaker(graph);

  function* search(parent: GraphCluster | null, nodes: GraphNode[], clusters: GraphCluster[]) {
    for (const { main, entries, bounds } of yield* repetitionsIn(
      yield* entriesOf(nodes, clusters),
    )) {
      // The 0 of a Sequential names nothing.
      const label = (main && stemOf(main).replace(/^\d+$/, "")) || "loop";
      const loop: Loop = { key: `loop:${all.length}`, label, parent, calls: [] };
      yield* each(bounds.slice(1), (end, index) => {
        const call = callFrom(loop, index, entries.slice(bounds[index], end));
        for (const node of call.nodes) ofRow[rowOf(node)] = call;
        for (const cluster of call.clusters) ofCluster.set(cluster, call);
        loop.calls.push(call);
      });
      all.push(loop);
    }
  }

  const loose: GraphNode[] = [];
  yield* each(graph.nodes, (node) => node.cluster || loose.push(node));
  yield* search(
    null,
    loose,
    graph.clusters.filter(({ parent }) => !parent),
  );
  for (const cluster of graph.clusters) {
    yield;
    const call = ofCluster.get(cluster) ?? (cluster.parent && ofCluster.get(cluster.parent));
    if (!call) {
      if (cluster.members.length + cluster.children.length > 2)
        yield* search(cluster, cluster.members, cluster.children);
      continue;
    }
    ofCluster.set(cluster, call);
    // A weight lies where it was first read, but serves every call.
    for (const node of cluster.members) if (node.kind !== "parameter") ofRow[rowOf(node)] = call;
  }
  const outside: GraphNode[] = [];
  yield* each(graph.nodes, (node) => ofRow[rowOf(node)] || outside.push(node));
  return {
    all,
    outside,
    callOf(target) {
      if (isCluster(target)) return ofCluster.get(target);
      const row = rowOf(target);
      return graph.values[row]?.producer === target ? ofRow[row] : undefined;
    },
  };
});

function callFrom(loop: Loop, index: number, pass: readonly Entry[]): Call {
  const parts = pass.map(({ part }) => part);
  // A filtered list has room to spare, which would add up over many short calls.
  if (!parts.some(isCluster)) return { loop, index, nodes: parts as GraphNode[], clusters: NONE };
  const nodes = parts.filter((part): part is GraphNode => !isCluster(part));
  return { loop, index, nodes, clusters: parts.filter(isCluster) };
}

/** The nodes that lie in no call or in one of these, in the graph's order. */
export function nodesOnShow(graph: Graph, shown: ShownCalls): GraphNode[] {
  const { outside, callOf } = loopsOf(graph);
  const nodes = [...outside];
  for (const call of shown.values()) {
    for (const node of call.nodes.concat(membersOf(call.clusters)))
      if (callOf(node)) nodes.push(node);
  }
  return nodes.sort((a, b) => rowOf(a) - rowOf(b));
}

/** Gives what ran directly in a cluster, in order. */
function* entryMaker(graph: Graph) {
  const extents = yield* extentsOf(graph);
  // Many entries share each text.
  const codes = new Map<Source | null, Map<string, string>>();
  const codeOf = ({ op, source }: GraphNode) =>
    cached(
      cached(codes, source, () => new Map()),
      op,
      () => `${op} ${source?.file}:${source?.line}`,
    );

  return function* (nodes: GraphNode[], clusters: GraphCluster[]): Steps<Entry[]> {
    const entries: Entry[] = [];
    yield* each(nodes, (part) => {
      if (!computes(part)) return;
      const code = codeOf(part);
      // The same line with other weights is another layer, not another call.
      let key = code;
      for (const { producer } of part.inputs) if (isGiven(producer)) key += ` ${producer.id}`;
      entries.push({ part, code, key, firstId: part.id, source: part.source, size: 1 });
    });
    yield* each(clusters, (part) => {
      const [extent, code] = [extents.get(part), `module ${stemOf(part)}`];
      const source = graph.nodeById.get(extent?.firstId ?? -1)?.source ?? null;
      if (extent) entries.push({ part, code, key: code, source, ...extent });
    });
    return clusters.length ? entries.sort((a, b) => a.firstId - b.firstId) : entries;
  };
}

/** Of each cluster that ran an op. */
function* extentsOf(graph: Graph) {
  const extents = new Map<GraphCluster, Pick<Entry, "firstId" | "size">>();
  yield* each(graph.clusters.toReversed(), (cluster) => {
    let [firstId, size] = [Infinity, 0];
    for (const node of cluster.members) {
      if (computes(node)) [firstId, size] = [Math.min(firstId, node.id), size + 1];
    }
    for (const child of cluster.children) {
      const inner = extents.get(child);
      if (inner) [firstId, size] = [Math.min(firstId, inner.firstId), size + inner.size];
    }
    if (size) extents.set(cluster, { firstId, size });
  });
  return extents;
}
