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
function sameAmong<T>(part: T, own: T[] = [], others: T[] = [], mayEndEarly: boolean) {
  return own.length === others.length || mayEndEarly ? others[own.indexOf(part)] : undefined;
}

function endsEarly(from: Call, to: Call): boolean {
  const [earlier, later] = [Math.min(from.index, to.index), Math.max(from.index, to.index)];
  return earlier !== 0 && later === from.loop.calls.length - 1;
}

export function twinCluster(cluster: GraphCluster, from: Call, to: Call): GraphCluster | undefined {
  const { parent } = cluster;
  const isOutermost = !parent || parent === from.loop.parent;
  const [own, others] = isOutermost
    ? [from.clusters, to.clusters]
    : [parent.children, twinCluster(parent, from, to)?.children];
  const like = (clusters: GraphCluster[]) => clustersLike(cluster, clusters);
  return others && sameAmong(cluster, like(own), like(others), isOutermost && endsEarly(from, to));
}

export function twinNode(node: GraphNode, from: Call, to: Call): GraphNode | undefined {
  const { cluster } = node;
  const isLoose = !cluster || cluster === from.loop.parent;
  const [own, others] = isLoose
    ? [from.nodes, to.nodes]
    : [cluster.members, twinCluster(cluster, from, to)?.members];
  const like = (nodes: GraphNode[]) => nodesLike(node, nodes);
  return others && sameAmong(node, like(own), like(others), isLoose && endsEarly(from, to));
}
