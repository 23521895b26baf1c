/** Folds each run of ops that only rearrange a tensor into a group, drawn as a mark on its edge. */

import type { GraphNode, GraphValue } from "../protocol";
import type { GroupItem, Item, LeafItem, NodeItem } from "./items";
import { newGroup } from "./nesting";

const MOST_NAMED = 4;

/** `kept` are nodes that must keep their boxes. Returns whether any run was folded. */
export function foldShapeRuns(
  groups: readonly GroupItem[],
  nodes: ReadonlyMap<GraphNode, NodeItem>,
  values: ReadonlyMap<GraphValue, LeafItem>,
  kept: ReadonlySet<GraphNode>,
): boolean {
  const canFold = (item: Item | undefined): item is NodeItem =>
    item?.kind === "node" && !kept.has(item.node) && liesOnEdge(item.node, nodes);
  // With one reader per step, no path leaves a run and comes back, so folding makes no cycle.
  const next = ({ node, parent }: NodeItem) => {
    const [value] = node.outputs;
    const [reader, ...others] = value?.consumers ?? [];
    const item = reader && nodes.get(reader);
    const isOperand = !others.length && reader?.inputs[0] === value;
    return isOperand && canFold(item) && item.parent === parent ? item : null;
  };

  let made = false;
  for (const group of groups) {
    const foldable = group.children.filter(canFold);
    if (!foldable.length) continue;
    // A user who opens such a group wants to see just these ops.
    const isAllShape = !group.children.some((child) => child.kind !== "value" && !canFold(child));
    if (isAllShape || group.role === "setup" || group.role === "unused") continue;
    const followers = new Set(foldable.map(next));
    const runOf = new Map<Item, GroupItem>();
    for (const first of foldable.filter((item) => !followers.has(item))) {
      const ops = [first];
      for (let op = next(first); op; op = next(op)) ops.push(op);
      const run = runGroup(first.key, ops, values);
      for (const member of run.children) runOf.set(member, run);
    }
    group.children = [...new Set(group.children.map((child) => runOf.get(child) ?? child))];
    made = true;
  }
  return made;
}

/** A box that shows a weight, or that starts or ends a path, says more than an edge could. */
function liesOnEdge(node: GraphNode, nodes: ReadonlyMap<GraphNode, NodeItem>): boolean {
  if (!node.isShapeOp || node.marked || node.bodies.length) return false;
  const [[operand], [result, ...more]] = [node.inputs, node.outputs];
  if (!operand || !nodes.has(operand.producer) || more.length) return false;
  const readsWeight = node.inputs.some(({ producer }) => producer.kind === "parameter");
  return !readsWeight && Boolean(result?.consumers.length);
}

function runGroup(key: string, ops: NodeItem[], values: ReadonlyMap<GraphValue, LeafItem>) {
  const names = ops.map(({ node }) => node.op);
  const label = names.length > MOST_NAMED ? `${names.length} shape ops` : names.join(" → ");
  const run = newGroup(`shape:${key}`, "shape", label);
  // With `show_values`, the values between the ops fold too, and the run's result keeps its box.
  const between = ops.slice(0, -1).flatMap(({ node }) => node.outputs);
  run.children = [...ops, ...between.flatMap((value) => values.get(value) ?? [])];
  return run;
}
