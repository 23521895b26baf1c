/** Draws each loop as one of its calls. The other calls leave only the edges that tie them to it. */

import {
  each,
  type Graph,
  type GraphCluster,
  type GraphNode,
  type GraphValue,
  type Steps,
} from "../../protocol";
import { at, cached } from "../collections";
import type { GroupItem, Item, LeafItem, Link, NodeItem } from "../items";
import { clusterKey, valueKey } from "../items";
import { oncePerInSteps } from "../memo";
import { newGroup, settle, siblingsOf } from "../nesting";
import { resultsOf } from "../outputs";
import { type Loop, loopsOf, type ShownCalls, stemOf } from "./find";
import { twinNode } from "./twins";

/** So few states, as a recurrent cell has, go round the outside of their module. */
const MOST_HOISTED = 3;
/** A loop may return a result of every call. The last few get a box. */
const MOST_RESULTS = 4;

type Edge = readonly [value: GraphValue, reader: GraphNode, position: number];

/** The edges that enter or leave a loop. */
export const crossingsOf = oncePerInSteps(function* (graph: Graph): Steps<Edge[]> {
  const { all, callOf } = yield* loopsOf.steps(graph);
  const edges: Edge[] = [];
  yield* each(all.length ? graph.nodes : [], (reader) => {
    const loop = callOf(reader)?.loop;
    reader.inputs.forEach((value, position) => {
      const { producer } = value;
      const crosses = producer.kind !== "parameter" && callOf(producer)?.loop !== loop;
      if (crosses) edges.push([value, reader, position]);
    });
  });
  return edges;
});

export function isHidden(graph: Graph, shown: ShownCalls, part: GraphNode | GraphCluster): boolean {
  const call = loopsOf(graph).callOf(part);
  return call !== undefined && shown.get(call.loop) !== call;
}

/** Puts a frame around each call on show. Returns the frames. */
export function frameCalls(
  graph: Graph,
  groups: readonly GroupItem[],
  shown: ShownCalls,
): Map<Loop, GroupItem> {
  const { callOf } = loopsOf(graph);
  const byKey = new Map(groups.map((group) => [group.key, group]));
  const frames = new Map<Loop, GroupItem>();
  for (const [loop, call] of shown) {
    const parent = byKey.get(loop.parent ? clusterKey(loop.parent.path) : "root");
    if (!parent) continue;
    const count = loop.calls.length.toLocaleString("en-US");
    const frame = newGroup(loop.key, "loop", `${loop.label} × ${count}`);
    const isInside = (item: Item) => {
      const part = item.kind === "node" ? item.node : item.kind === "group" && item.cluster;
      return Boolean(part && callOf(part) === call);
    };
    frame.children = parent.children.filter(isInside);
    parent.children = [...new Set(parent.children.map((item) => (isInside(item) ? frame : item)))];
    // With the call's number in them, titles would change their width from step to step.
    for (const child of frame.children) {
      if (child.kind === "group" && child.cluster)
        child.label = stemOf(child.cluster) || child.label;
    }
    frames.set(loop, frame);
  }
  return frames;
}

interface Boxes {
  root: GroupItem;
  frames: ReadonlyMap<Loop, GroupItem>;
  nodes: ReadonlyMap<GraphNode, NodeItem>;
  /** It gains the values of other calls that no box of this one can stand for. */
  values: Map<GraphValue, LeafItem>;
}

/** The links to and from the calls that are not on show. */
export function linksOfOtherCalls(graph: Graph, shown: ShownCalls, boxes: Boxes): Link[] {
  const { root, frames, nodes, values } = boxes;
  const { callOf } = loopsOf(graph);
  const links: Link[] = [];
  const made = new Set<string>();
  function link(
    kind: Link["kind"],
    value: GraphValue,
    from: LeafItem,
    to: LeafItem,
    position: number,
  ) {
    const key = `${from.key} ${value.index} ${to.key} ${kind === "back" ? position : ""}`;
    if (!made.has(key)) links.push({ kind, value, from, to, position });
    made.add(key);
  }
  function standIn(node: GraphNode): NodeItem | undefined {
    const call = callOf(node);
    const own = call && shown.get(call.loop);
    return nodes.get((own && own !== call && twinNode(node, call, own)) || node);
  }
  function boxFor(value: GraphValue, parent: GroupItem): LeafItem {
    return cached(values, value, () => {
      const depth = parent.depth + 1;
      const item: LeafItem = {
        kind: "value",
        key: valueKey(value),
        parent,
        depth,
        outputNames: [],
        value,
      };
      parent.children.push(item);
      return item;
    });
  }
  const sourceOf = (item: NodeItem, index: number) =>
    values.get(at(item.node.outputs, Math.min(index, item.node.outputs.length - 1))) ?? item;
  const frameOf = (node: GraphNode) => frames.get(callOf(node)?.loop as Loop) ?? root;
  const hasBox = ({ producer }: GraphValue) => producer.kind !== "constant" || nodes.has(producer);

  // What this call hands on comes first, so that a click on an edge back stays in this call.
  for (const [node, item] of nodes) {
    const call = callOf(node);
    for (const value of call ? node.outputs : []) {
      for (const reader of value.consumers) {
        const next = callOf(reader);
        const to = next?.loop === call?.loop && next !== call && standIn(reader);
        if (to) link("back", value, sourceOf(item, value.index), to, reader.inputs.indexOf(value));
      }
    }
  }
  for (const [node, item] of nodes) {
    const call = callOf(node);
    node.inputs.forEach((value, position) => {
      const earlier = callOf(value.producer);
      if (!call || earlier?.loop !== call.loop || earlier === call || !hasBox(value)) return;
      const from = standIn(value.producer);
      if (from) link("back", value, sourceOf(from, value.index), item, node.inputs.indexOf(value));
      else link("data", value, boxFor(value, frameOf(node)), item, position);
    });
  }

  for (const [value, reader, position] of crossingsOf(graph)) {
    const [from, to] = [standIn(value.producer), standIn(reader)];
    if (!to || !hasBox(value)) continue;
    const isOnShow = from?.node === value.producer && to.node === reader;
    // The edges between boxes on show exist already, and need no dashed one beside them.
    const isDrawn = from?.node.outputs[value.index]?.consumers.includes(to.node);
    if (isOnShow || isDrawn) continue;
    const source = from ? sourceOf(from, value.index) : boxFor(value, frameOf(value.producer));
    link("other call", value, source, to, position);
  }

  const results = [...resultsOf(graph)].filter(({ value }) => callOf(value.producer));
  for (const { value } of results.slice(-MOST_RESULTS)) {
    if (values.has(value)) continue;
    const from = standIn(value.producer);
    const source = from && sourceOf(from, value.index);
    const to = boxFor(value, frameOf(value.producer).parent ?? root);
    if (source) link(from.node === value.producer ? "data" : "other call", value, source, to, -1);
  }
  settle(root);
  hoist(links, frames);
  return links;
}

/** An edge back would be out of sight inside a folded module. A cache's many edges may stay so. */
function hoist(links: readonly Link[], frames: ReadonlyMap<Loop, GroupItem>): void {
  const around = new Set<Item>(frames.values());
  const inner = new Map<GroupItem, Link[]>();
  for (const link of links.filter(({ kind }) => kind === "back")) {
    const common = siblingsOf(link.from, link.to)[0].parent;
    let frame = common;
    while (frame && !around.has(frame)) frame = frame.parent;
    if (frame && frame !== common) cached(inner, frame, () => []).push(link);
  }
  for (const [frame, some] of inner) {
    const few =
      new Set(some.map(({ from, value }) => `${from.key} ${value.index}`)).size <= MOST_HOISTED;
    for (const link of some) {
      let within = few ? frame : siblingsOf(link.from, link.to)[0].parent;
      while (within?.single) within = within.parent;
      if (within) link.within = within;
    }
  }
}
