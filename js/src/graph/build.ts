/** From a graph to its display tree. */

import {
  atOnce,
  each,
  type Graph,
  type GraphCluster,
  type GraphNode,
  type GraphValue,
  type Steps,
} from "../protocol";
import type { GroupItem, Item, LeafItem, Link, NodeItem, Tree, TreeOptions } from "./items";
import { clusterKey, nodeKey, valueKey } from "./items";
import { loopsOf, nodesOnShow } from "./loops/find";
import { crossingsOf, frameCalls, isHidden, linksOfOtherCalls } from "./loops/roll";
import { newGroup, settle, siblingsOf } from "./nesting";
import { resultsOf } from "./outputs";
import { repeatOf } from "./repeats";
import { cutIntoSections } from "./sections";
import { groupSetupAndUnused, sidelinesOf } from "./setup-and-unused";
import { foldShapeRuns } from "./shape-runs";

/** Does ahead what reads the whole graph, so that a tree takes time only for what is on show. */
export function* prepareTrees(graph: Graph): Steps<void> {
  yield* loopsOf.steps(graph);
  yield* crossingsOf.steps(graph);
  if (!graph.dot) yield* sidelinesOf.steps(graph);
}

export function buildTree(graph: Graph, options: TreeOptions): Tree {
  return atOnce(treeSteps(graph, options));
}

export function* treeSteps(graph: Graph, options: TreeOptions): Steps<Tree> {
  const calls = options.shownCalls?.size && !options.only ? options.shownCalls : null;
  const hides = (part: GraphCluster) => calls !== null && isHidden(graph, calls, part);
  const nodes = yield* nodeItems(graph, calls ? nodesOnShow(graph, calls) : graph.nodes, options);
  const root = yield* nest(graph, nodes, !options.only, hides);
  yield;
  let groups = settle(root);
  const frames = calls && frameCalls(graph, groups, calls);
  if (frames) groups = settle(root);
  if (!graph.dot) markSingles(groups);
  const values = options.showValues && !graph.dot ? placeValues(graph, root, nodes) : new Map();
  const links = yield* linksBetween(nodes, values);
  if (calls && frames)
    for (const link of linksOfOtherCalls(graph, calls, { root, frames, nodes, values }))
      links.push(link);
  const forward = calls ? links.filter(({ kind }) => kind !== "back") : links;
  if (!graph.dot && !options.only && (yield* groupSetupAndUnused(graph, groups, forward)))
    groups = settle(root);
  yield;
  if (!graph.dot && !options.only && options.foldShapeOps) {
    const kept = new Set(options.foldShapeOps.except);
    for (const { value } of graph.outputs) kept.add(value.producer);
    if (graph.error) kept.add(graph.error.node);
    for (const { kind, from } of links)
      if (kind === "back" && from.kind === "node") kept.add(from.node);
    if (foldShapeRuns(groups, nodes, values, kept)) groups = settle(root);
  }
  // Before sections come between a container and its blocks.
  for (const group of graph.dot ? [] : groups) {
    if (group.children.length > 1) yield;
    group.repeat = repeatOf(group);
  }
  if (yield* cutIntoSections(groups, forward, graph.dot)) groups = settle(root);

  yield;
  const byKey = new Map<string, Item>();
  for (const group of groups) {
    yield;
    if (!graph.dot && group.role === "section") group.repeat = repeatOf(group);
    for (const child of group.children) byKey.set(child.key, child);
  }
  for (const output of graph.outputs) {
    const { name, value } = output;
    const isResult = resultsOf(graph).has(output);
    let item: Item | null = values.get(value) ?? nodes.get(value.producer) ?? null;
    for (; item; item = isResult ? item.parent : null) item.outputNames.push(name);
  }
  return { graph, root, groups, byKey, ofNode: nodes, links, shownCalls: calls };
}

/** One item for each node that gets a box. */
function* nodeItems(
  graph: Graph,
  candidates: readonly GraphNode[],
  { showConstants, only }: TreeOptions,
): Steps<Map<GraphNode, NodeItem>> {
  const results = new Set(graph.outputs.map(({ value }) => value.producer));
  for (const { isBody, returned } of graph.clusters) {
    if (isBody) for (const value of returned) results.add(value.producer);
  }
  const isWeight = (node: GraphNode) =>
    (node.kind === "parameter" || node.kind === "constant") &&
    !(node.inputs.length || graph.dot || node.marked || results.has(node));
  const isRead = (value: GraphValue) => value.consumers.some((node) => only?.has(node) ?? true);

  const items = new Map<GraphNode, NodeItem>();
  yield* each(candidates, (node) => {
    if (only && !only.has(node)) return;
    if (isWeight(node) && (!showConstants || node.outputs.some(isRead))) return;
    const weights = showConstants ? node.inputs.filter((value) => isWeight(value.producer)) : [];
    items.set(node, {
      kind: "node",
      key: nodeKey(node.id),
      parent: null,
      depth: 0,
      outputNames: [],
      node,
      weights: weights.length > 1 ? [...new Set(weights)] : weights,
      module: null,
    });
  });
  return items;
}

/** Puts each item in its cluster. A cluster takes its place where its first box does. */
function* nest(
  graph: Graph,
  nodes: Map<GraphNode, NodeItem>,
  keepEmpty: boolean,
  hides: (cluster: GraphCluster) => boolean,
): Steps<GroupItem> {
  const root = newGroup("root", "root", graph.name);
  const made = new Map<GraphCluster, GroupItem>();
  const groupOf = (wanted: GraphCluster | null): GroupItem => {
    const missing: GraphCluster[] = [];
    let known = wanted;
    for (; known && !made.has(known); known = known.parent) missing.push(known);
    let group = (known && made.get(known)) || root;
    for (const cluster of missing.reverse()) {
      const child = newGroup(clusterKey(cluster.path), "cluster", cluster.label);
      child.cluster = cluster;
      group.children.push(child);
      made.set(cluster, child);
      group = child;
    }
    return group;
  };
  // A weight with a box of its own may lie in a call that is not on show.
  const homeOf = ({ kind, cluster }: GraphNode) => {
    let home = cluster;
    while (kind === "parameter" && home && hides(home)) home = home.parent;
    return home;
  };
  yield* each(nodes.values(), (item) => groupOf(homeOf(item.node)).children.push(item));
  for (const cluster of keepEmpty ? graph.clusters : []) {
    // A module that ran no op would only be a box that no edge touches.
    const bare = !cluster.className && !cluster.members.length && !cluster.children.length;
    if ((cluster.isBody || (bare && !graph.dot)) && !hides(cluster)) groupOf(cluster);
  }
  return root;
}

function markSingles(groups: readonly GroupItem[]): void {
  for (const group of groups.toReversed()) {
    const { cluster, children } = group;
    const [only] = children;
    if (!only || children.length > 1 || !cluster?.className || cluster.isBody) continue;
    if (only.kind === "group") group.single = only.single;
    else if (only.kind === "node" && !mayFeedItself(only.node)) group.single = only;
    if (group.single) group.single.module = cluster;
  }
}

/** Such an edge lies inside the module, so the op's box alone would not show it. */
const mayFeedItself = (node: GraphNode) =>
  node.bodies.length > 0 || node.inputs.some(({ producer }) => producer === node);

/**
 * Gives each op's values a box, in the innermost group that holds the op and any reader. Further
 * out, the value would leave a cluster and come back to it.
 */
function placeValues(
  graph: Graph,
  root: GroupItem,
  nodes: Map<GraphNode, NodeItem>,
): Map<GraphValue, LeafItem> {
  const outputs = new Set(graph.outputs.map(({ value }) => value));
  const items = new Map<GraphValue, LeafItem>();
  for (const [node, producer] of nodes) {
    if (node.kind !== "op") continue;
    for (const value of node.outputs) {
      let parent = value.consumers.length || outputs.has(value) ? root : producer.parent;
      for (const consumer of value.consumers) {
        const common = siblingsOf(producer, nodes.get(consumer) ?? producer)[0].parent;
        if (common && parent && common.depth > parent.depth) parent = common;
      }
      while (parent?.single) parent = parent.parent;
      if (!parent) continue;
      const depth = parent.depth + 1;
      const key = valueKey(value);
      const item: LeafItem = { kind: "value", key, parent, depth, outputNames: [], value };
      parent.children.push(item);
      items.set(value, item);
    }
  }
  return items;
}

function* linksBetween(
  nodes: Map<GraphNode, NodeItem>,
  values: Map<GraphValue, LeafItem>,
): Steps<Link[]> {
  const links: Link[] = [];
  const read = (value: GraphValue, to: LeafItem, kind: Link["kind"], position: number) => {
    const from = values.get(value) ?? nodes.get(value.producer);
    if (from) links.push({ value, from, to, kind, position });
  };
  yield* each(nodes, ([node, item]) => {
    node.inputs.forEach((value, position) => void read(value, item, "data", position));
    for (const body of node.bodies) {
      for (const value of new Set(body.returned)) read(value, item, "body", -1);
    }
    for (const value of node.outputs) {
      const to = values.get(value);
      if (to) links.push({ value, from: item, to, kind: "data", position: -1 });
    }
  });
  return links;
}
