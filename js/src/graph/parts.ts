/** Small lookups on a graph's own nodes and clusters. */

import type { GraphCluster, GraphNode } from "../protocol";
import { at } from "./collections";

/** That of its first output, which no other node has. */
export const rowOf = (node: GraphNode): number => at(node.outputs, 0).row;

/** At any depth, outer clusters first. */
export function membersOf(outermost: readonly GraphCluster[]): GraphNode[] {
  const clusters = [...outermost];
  for (const { children } of clusters) for (const child of children) clusters.push(child);
  return clusters.flatMap(({ members }) => members);
}
