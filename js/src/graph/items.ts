/** The display tree: every box that a picture of the graph can hold, whatever is open. */

import type { Graph, GraphCluster, GraphNode, GraphValue } from "../protocol";
import type { ShownCalls } from "./loops/find";

interface ItemBase {
  /** Stable across rebuilds of the tree. */
  key: string;
  /** Null for the root alone. */
  parent: GroupItem | null;
  /** The root has depth 0. */
  depth: number;
  /** Names of the graph's outputs that are made by this item; for a group, less the cache. */
  outputNames: string[];
}

export interface NodeItem extends ItemBase {
  kind: "node";
  node: GraphNode;
  /** The parameters and constants that it reads, drawn as rows in its box. */
  weights: GraphValue[];
  /** The outermost module that holds this op and nothing else. Its name belongs in the box. */
  module: GraphCluster | null;
}

/** A value drawn as a node of its own. */
export interface ValueItem extends ItemBase {
  kind: "value";
  value: GraphValue;
}

/**
 * cluster: one of the graph's own. The page makes up the others. section: a stretch of a big
 * cluster. setup: ops that depend on no data, such as masks. unused: ops that reach no output.
 * shape: a run of ops that only rearrange a tensor. loop: the call on show of a loop.
 */
export type GroupRole = "root" | "cluster" | "section" | "setup" | "unused" | "shape" | "loop";

export interface GroupItem extends ItemBase {
  kind: "group";
  role: GroupRole;
  /** Set if the role is "cluster". */
  cluster: GraphCluster | null;
  label: string;
  children: Item[];
  /** The boxes of nodes at any depth. */
  size: number;
  /** Set on a module of one op. While it is folded, that op's box stands in its place. */
  single: NodeItem | null;
  /** Set on a container of like blocks: `12 × GPT2Block`. */
  repeat: { count: number; name: string } | null;
}

export type LeafItem = NodeItem | ValueItem;
export type Item = LeafItem | GroupItem;

/** One dependency between two leaves. */
export interface Link {
  value: GraphValue;
  from: LeafItem;
  to: LeafItem;
  /**
   * body: from what a body returns to the op that runs it. back: from one call of a loop to a later
   * one. other call: between a call that is not on show and what lies outside its loop.
   */
  kind: "data" | "body" | "back" | "other call";
  /** The group that it runs through, if that is not the innermost around both ends. */
  within?: GroupItem;
  /** The place in the consumer's `inputs`; -1 for a body's link and for one into a value's box. */
  position: number;
}

export interface TreeOptions {
  showValues: boolean;
  showConstants: boolean;
  /** Fold runs of shape ops, but for these nodes. If null, all keep their boxes. */
  foldShapeOps?: { except: ReadonlySet<GraphNode> } | null;
  /** Loops that are drawn once, as these calls. */
  shownCalls?: ShownCalls;
  /** Leave out every other node, as for a neighbourhood. */
  only?: ReadonlySet<GraphNode> | null;
}

export interface Tree {
  graph: Graph;
  root: GroupItem;
  /** Parents come before their children; the root is first. */
  groups: readonly GroupItem[];
  byKey: ReadonlyMap<string, Item>;
  ofNode: ReadonlyMap<GraphNode, NodeItem>;
  links: readonly Link[];
  /** Null if no loop is rolled up. */
  shownCalls: ShownCalls | null;
}

/** The keys of the open groups. The root is always open. */
export type OpenSet = ReadonlySet<string>;

export const nodeKey = (id: number): string => `n${id}`;
export const valueKey = (value: GraphValue): string => `v${value.producer.id}.${value.index}`;
export const clusterKey = (path: string): string => `c:${path}`;

/** The path in a key of `clusterKey`; null for every other key. */
export const pathOfKey = (key: string): string | null =>
  key.startsWith("c:") ? key.slice(2) : null;
