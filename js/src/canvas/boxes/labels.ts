/** What each box says. */

import {
  type GroupItem,
  groupFacts,
  type Item,
  type LeafItem,
  type NodeItem,
  type Tree,
} from "../../graph";
import type { GraphNode, GraphValue } from "../../protocol";
import { formatCount, formatShape } from "../../text/short";

export interface Heading {
  title: string;
  subtitle: string;
}

export interface LeafLabels extends Heading {
  shape: string;
  rows: { value: GraphValue; name: string; shape: string }[];
  /** Lines under the rows: how many rows were left out, and the outputs that are made here. */
  more: string | null;
  outputs: string | null;
}

export interface GroupLabels extends Heading {
  shape: string;
  size: string;
  outputs: string | null;
}

const MOST_ROWS = 8;
const LONGEST_OWN_NAME = 24;

const plural = (count: number, noun: string) =>
  `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

const andOthers = (first: string, count: number) => (count > 1 ? `${first} +${count - 1}` : first);

const shapeOf = (values: readonly GraphValue[]) =>
  values[0]?.shape ? andOthers(formatShape(values[0].shape), values.length) : "";

const outputsOf = ({ outputNames: names }: Item) =>
  names.length ? `→ ${andOthers(names[0] ?? "", names.length)}` : null;

/** A name that a person chose, rather than `relu_3` or `/encoder/layer.0/Relu`. */
function hasOwnName({ name, op }: GraphNode): boolean {
  const stem = (text: string) => text.toLowerCase().replace(/[\d_#:.]+$/, "");
  return name.length <= LONGEST_OWN_NAME && !stem(name).endsWith(stem(op));
}

/** That of its group, which in a loop lacks the call's number. */
function moduleLabel({ module, parent }: NodeItem): string | undefined {
  let group = parent;
  while (group && group.cluster !== module) group = group.parent;
  return group?.label ?? module?.label;
}

function leafHeading(item: LeafItem): Heading {
  if (item.kind === "value") return { title: item.value.name, subtitle: "" };
  const { node, module, parent } = item;
  if (node.kind !== "op" && node.kind !== "statement") {
    return { title: node.name, subtitle: node.kind === node.name ? "" : node.kind };
  }
  const name = (module && moduleLabel(item)) ?? (hasOwnName(node) || !node.op ? node.name : null);
  if (name === null || name === node.op || !parent) return { title: node.op, subtitle: "" };
  // The 3 of a Sequential says less than its op does.
  return /^\d+$/.test(name)
    ? { title: node.op, subtitle: name }
    : { title: name, subtitle: node.op };
}

/** A weight's name without the path of the module that reads it. */
function rowName({ name }: GraphValue, { cluster }: GraphNode): string {
  const prefix = `${cluster?.path.replace(/#\d+/g, "")}.`;
  return name.startsWith(prefix) ? name.slice(prefix.length) : name;
}

export function leafLabels({ graph }: Tree, item: LeafItem): LeafLabels {
  const weights = item.kind === "node" ? item.weights : [];
  const listed = weights.length > MOST_ROWS ? weights.slice(0, MOST_ROWS - 1) : weights;
  return {
    ...leafHeading(item),
    shape: shapeOf(item.kind === "node" ? item.node.outputs : [item.value]),
    rows: listed.map((value) => ({
      value,
      name: item.kind === "node" ? rowName(value, item.node) : value.name,
      shape: formatShape(value.shape),
    })),
    more: listed === weights ? null : `${weights.length - listed.length} more`,
    outputs: item.kind === "node" && item.node === graph.error?.node ? null : outputsOf(item),
  };
}

export function groupHeading({ label, cluster, repeat, role, size }: GroupItem): Heading {
  if (role === "shape") return { title: "shape", subtitle: "" };
  if (role === "unused") return { title: plural(size, "unused op"), subtitle: "" };
  const kind = repeat ? `${repeat.count} × ${repeat.name}` : cluster?.className;
  const notes = [kind, cluster?.backend].filter((note) => note && note !== label);
  return { title: label, subtitle: notes.join(" · ") };
}

export function groupLabels(tree: Tree, group: GroupItem): GroupLabels {
  const { ops, parameterCount, outputs } = groupFacts(tree, group);
  // A container returns nothing itself: what it makes last is its result, and the rest are caches.
  const result = group.cluster?.returned.length ? outputs.slice(0, 1) : outputs.slice(-1);
  return {
    ...groupHeading(group),
    shape: shapeOf(result),
    size: parameterCount
      ? plural(parameterCount, "param")
      : plural(ops || group.size, ops ? "op" : "node"),
    outputs: outputsOf(group),
  };
}
