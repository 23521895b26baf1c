/** The same op or module in another call of a loop. Where that is in doubt, there is none. */

import type { GraphCluster, GraphNode } from "../../protocol";
import { groupBy } from "../collections";
import { oncePer } from "../memo";
import { type Call, stemOf } from "./find";

const nodeKind = ({ kind, op, source }: GraphNode) => `${kind} ${op} ${source?.line}`;
const nodesByKind = oncePer((nodes: GraphNode[]) => groupBy(nodes, nodeKind));
const clustersByStem = oncePer((clusters: GraphCluster[]) => groupBy(clusters, stemOf));

/** By its place among its like. Only a loop's last pass, which may end early, can have fewer. */
function sameAmong<T>(part: T, own: T[] = [], others: T[] = [], mayEndEarly: boolean) {
  return own.length === others.length || mayEndEarly ? others[own.indexOf(part)] : undefined;
}

function endsEarly(from: Call, to: Call): boolean {
  const [earlier, later] = [from.index, to.index].sort((a, b) => a - b);
  return earlier !== 0 && later === from.loop.calls.length - 1;
}

export function twinCluster(cluster: GraphCluster, from: Call, to: Call): GraphCluster | undefined {
  const { parent } = cluster;
  const isOutermost = !parent || parent === from.loop.parent;
  const [own, others] = isOutermost
    ? [from.clusters, to.clusters]
    : [parent.children, twinCluster(parent, from, to)?.children];
  const like = (clusters: GraphCluster[]) => clustersByStem(clusters).get(stemOf(cluster));
  return others && sameAmong(cluster, like(own), like(others), isOutermost && endsEarly(from, to));
}

export function twinNode(node: GraphNode, from: Call, to: Call): GraphNode | undefined {
  const { cluster } = node;
  const isLoose = !cluster || cluster === from.loop.parent;
  const [own, others] = isLoose
    ? [from.nodes, to.nodes]
    : [cluster.members, twinCluster(cluster, from, to)?.members];
  const like = (nodes: GraphNode[]) => nodesByKind(nodes).get(nodeKind(node));
  return others && sameAmong(node, like(own), like(others), isLoose && endsEarly(from, to));
}
