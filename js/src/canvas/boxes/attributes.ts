/** What a box's border, tint and ARIA attributes say about it. */

import { type Item, itemOfNode, resultsOf, type Tree } from "../../graph";
import { oncePer } from "../../graph/memo";
import type { Graph, GraphNode } from "../../protocol";
import type { Paint } from "../../state/color/coloring";
import { inkOn } from "../../state/color/palettes";
import { isWithin } from "../../state/emphasis";
import type { Stage } from "../stage";

export type Border = "marked" | "root" | "leaf";

const rootsOf = oncePer(
  (graph: Graph) => new Set([...resultsOf(graph)].map(({ value }) => value.producer)),
);

/** Roots are the graph's results; in a graph that names none, the nodes that nothing reads. */
export function borderOf(graph: Graph, node: GraphNode): Border | undefined {
  if (node.marked) return "marked";
  const roots = rootsOf(graph);
  if (roots.has(node)) return "root";
  if (node.inputs.length === 0) return "leaf";
  const isSink = node.outputs.every(({ consumers }) => consumers.length === 0);
  return roots.size === 0 && isSink ? "root" : undefined;
}

/** The item is the node's box, or a group around it. */
export function holds(tree: Tree, item: Item, node: GraphNode | undefined): boolean {
  const own = node && itemOfNode(tree, node);
  return own ? isWithin(own, item) : false;
}

export const holdsError = (tree: Tree, item: Item) => holds(tree, item, tree.graph.error?.node);

export function paintAttributes(paint: Paint | null) {
  if (!paint) return { "data-paint": undefined, style: undefined };
  return {
    "data-paint": paint.solid ? "solid" : "tint",
    style: `--paint:${paint.color}${paint.solid ? `;--ink:${inkOn(paint.color)}` : ""}`,
  };
}

/** The id of the element that the keyboard is on. */
export const cursorId = (viewId: string, key: string) => `${viewId}-${encodeURIComponent(key)}`;

export function itemAttributes(stage: Stage, item: Item, x: number, y: number) {
  const role = stage.emphasis.value.item(item);
  const isCursor = stage.cursor.value === item.key;
  return {
    transform: `translate(${x} ${y})`,
    id: isCursor ? cursorId(stage.id, item.key) : undefined,
    role: "treeitem" as const,
    tabindex: -1,
    "aria-level": item.depth,
    "aria-selected": role === "selected",
    "data-key": item.key,
    "data-emphasis": role,
    "data-cursor": isCursor || undefined,
    "data-problem": stage.store.problemsOf(item)?.[0]?.severity,
    "data-hit": stage.hitCounts.value.has(item) || undefined,
  };
}
