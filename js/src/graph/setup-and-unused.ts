/** Moves ops that are beside the point into groups of their own, which start folded. */

import { each, type Graph, type GraphNode, type Steps } from "../protocol";
import { append } from "./collections";
import type { GroupItem, Item, Link } from "./items";
import { oncePerInSteps } from "./memo";
import { feedersAmongSiblings, newGroup, sizeOf } from "./nesting";
import { reachTest } from "./reach";

/** Inputs that steer a model rather than carry its data. */
const AUXILIARY_INPUT = /mask|position/i;

const isBareInput = (item: Item) => item.kind === "node" && !item.node.inputs.length;

type Neighbours = ReadonlyMap<Item, readonly Item[]>;

/** Returns whether any group was made. */
export function* groupSetupAndUnused(
  graph: Graph,
  groups: readonly GroupItem[],
  links: readonly Link[],
): Steps<boolean> {
  const { isUnused, isSetup } = yield* sidelinesOf.steps(graph);
  const unused = yield* itemsWhollyOf(groups, isUnused);
  const setup = yield* itemsWhollyOf(groups, isSetup);
  if (!unused.size && !setup.size) return false;

  yield;
  const isGrouped = (item: Item) => unused.has(item) || setup.has(item);
  const feeders = yield* feedersAmongSiblings(
    links.filter(({ from, to }) => isGrouped(from) || isGrouped(to)),
  );
  const readers = new Map<Item, Item[]>();
  for (const [to, sources] of feeders) for (const from of sources) append(readers, from, to);
  // Folding can make no cycle if unused ops feed no sibling outside their group, and setup is
  // fed by no sibling outside its group, bare inputs apart.
  dropFollowers(unused, readers, feeders);
  for (const item of unused) setup.delete(item);
  dropFollowers(setup, feeders, readers, isBareInput);

  let made = false;
  for (const group of groups) {
    if (unused.has(group) || setup.has(group)) continue;
    made = gather(group, unused, "unused", "unused ops") || made;
    made = gather(group, setup, "setup", "setup") || made;
  }
  return made;
}

export const sidelinesOf = oncePerInSteps(function* (graph: Graph) {
  const results = graph.outputs.map(({ value }) => value.producer);
  if (graph.error) results.push(graph.error.node);
  const [needed, carrying] = [[...results], [...results]];
  let hasData = false;
  yield* each(graph.nodes, (node) => {
    const isProminent = node.marked || node.kind === "statement";
    const isData = node.kind === "input" && !AUXILIARY_INPUT.test(node.name);
    hasData ||= isData;
    if (isProminent || node.kind === "input") needed.push(node);
    if (isProminent || isData || node.kind === "parameter") carrying.push(node);
    if (node.inputs.some(({ producer }) => producer.kind === "parameter")) needed.push(node);
  });
  const isNeeded = yield* reachTest(graph, needed, "upstream");
  const isFromData = yield* reachTest(graph, carrying, "downstream");
  return {
    isUnused: (node: GraphNode) => results.length > 0 && !isNeeded(node),
    isSetup: (node: GraphNode) => hasData && node.kind !== "input" && !isFromData(node),
  };
});

function* itemsWhollyOf(groups: readonly GroupItem[], test: (node: GraphNode) => boolean) {
  const found = new Set<Item>();
  yield* each(groups.toReversed(), (group) => {
    let whole = group.size > 0 && group.parent !== null;
    for (const child of group.children) {
      if (child.kind === "node" && test(child.node)) found.add(child);
      if (child.kind === "value" && test(child.value.producer)) found.add(child);
      whole &&= found.has(child);
    }
    if (whole) found.add(group);
  });
  return found;
}

/** Shrinks a set until every neighbour of a member is a member too, or is excused. */
function dropFollowers(
  members: Set<Item>,
  neighbours: Neighbours,
  inverse: Neighbours,
  excused: (item: Item) => boolean = () => false,
): void {
  const dropped = [...members].filter((item) =>
    neighbours.get(item)?.some((other) => !members.has(other) && !excused(other)),
  );
  for (const item of dropped) members.delete(item);
  for (const item of dropped) {
    for (const other of inverse.get(item) ?? []) if (members.delete(other)) dropped.push(other);
  }
}

function gather(parent: GroupItem, members: Set<Item>, role: "unused" | "setup", label: string) {
  const taken = parent.children.filter((child) => members.has(child));
  if (taken.filter(sizeOf).length < 2 || taken.length === parent.children.length) return false;
  const group = newGroup(`${role}:${parent.key}`, role, label);
  group.children = taken;
  parent.children = [...parent.children.filter((child) => !members.has(child)), group];
  return true;
}
