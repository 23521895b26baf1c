/** The same op or module in another call of a loop. Where that is in doubt, there is none. */

import type { GraphCluster, GraphNode } from "../../protocol";
import { groupBy } from "../collections";
import { oncePer } from "../memo";
import { type Call, stemOf } from "./find";

/** Longer lists are sorted into kinds once. A loop may have too many short ones for that. */
const SEARCHED = 16;

const nodeKind = ({ kind, op, source }: GraphNode) => `${kind} ${op} ${source?.line}`;
const nodesByKind = oncePer((nodes: GraphNode[]) => groupBy(nodes, nodeKind));
const clustersByStem = oncePer((clusters: GraphCluster[]) => groupBy(clusters, stemOf));

const nodesLike = (node: GraphNode, nodes: GraphNode[]) =>
  nodes.length > SEARCHED
    ? nodesByKind(nodes).get(nodeKind(node))
    : nodes.filter(
        ({ kind, op, source }) =>
          op === node.op && kind === node.kind && source?.line === node.source?.line,
      );

function clustersLike(cluster: GraphCluster, clusters: GraphCluster[]) {
  const stem = stemOf(cluster);
  if (clusters.length > SEARCHED) return clustersByStem(clusters).get(stem);
  return clusters.filter((other) => stemOf(other) === stem);
}

/** By its place among its like. Only a loop's last pass, which may end early, can have fewer. */
function sameAmong<T>(part: T, own: T[] = [], others: T[] = [], calls: [Call, Call] | null) {
  const [shorter, longer] =
    own.length < others.length ? (calls ?? []) : (calls?.toReversed() ?? []);
  const endsEarly = shorter && shorter === shorter.loop.calls.at(-1) && longer?.index !== 0;
  return own.length === others.length || endsEarly ? others[own.indexOf(part)] : undefined;
}

export function twinCluster(cluster: GraphCluster, from: Call, to: Call): GraphCluster | undefined {
  const { parent } = cluster;
  const isOutermost = !parent || parent === from.loop.parent;
  const [own, others] = isOutermost
    ? [from.clusters, to.clusters]
    : [parent.children, twinCluster(parent, from, to)?.children];
  const like = (clusters: GraphCluster[]) => clustersLike(cluster, clusters);
  return others && sameAmong(cluster, like(own), like(others), isOutermost ? [from, to] : null);
}

export function twinNode(node: GraphNode, from: Call, to: Call): GraphNode | undefined {
  const { cluster } = node;
  const isLoose = !cluster || cluster === from.loop.parent;
  const [own, others] = isLoose
    ? [from.nodes, to.nodes]
    : [cluster.members, twinCluster(cluster, from, to)?.members];
  if (!others) return undefined;
  let [ours, theirs] = [nodesLike(node, own) ?? [], nodesLike(node, others) ?? []];
  if (ours.length !== theirs.length) {
    // One of the calls ran a further op on that line, which the arguments may tell apart.
    const hasSameArguments = ({ attrs }: GraphNode) => `${attrs}` === `${node.attrs}`;
    [ours, theirs] = [ours.filter(hasSameArguments), theirs.filter(hasSameArguments)];
  }
  return sameAmong(node, ours, theirs, isLoose ? [from, to] : null);
}
