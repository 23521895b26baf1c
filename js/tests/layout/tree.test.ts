import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  buildTree,
  clusterFacts,
  downstream,
  type GroupItem,
  itemOfNode,
  keysToReveal,
  type NodeItem,
  neighbourhood,
  nodesIn,
  shownAs,
  type Tree,
  upstream,
  valueKey,
} from "../../src/graph";
import { feedersAmongSiblings } from "../../src/graph/nesting";
import type { GraphCluster, GraphNode } from "../../src/protocol";
import { atOnce } from "../../src/protocol";
import { treeOf } from "./checks";
import { anyGraph, Builder, experts, residualChain, transformer } from "./graphs";

const group = (tree: Tree, key: string) => tree.byKey.get(key) as GroupItem;
const ops = (nodes: Iterable<GraphNode>) => [...nodes].map(({ op }) => op).sort();

describe("weights", () => {
  const b = new Builder();
  const [shared, returned] = [b.parameter("shared"), b.parameter("returned")];
  b.parameter("unread");
  b.finish(b.op("second", b.op("first", b.input(), shared, shared), shared, returned));
  const graph = b.finish(returned);

  test("are rows in each reader, unless nothing reads them or they are outputs", () => {
    const tree = treeOf(graph);
    expect(ops(nodesIn(tree.root))).toEqual(["first", "returned", "second", "unread", "x"]);
    for (const reader of shared.consumers) {
      expect(itemOfNode(tree, reader)?.weights).toEqual([shared]);
    }
    expect(itemOfNode(tree, shared.producer)?.node.op).toBe("first");
  });

  test("can be hidden", () => {
    const tree = buildTree(graph, { showValues: false, showConstants: false });
    expect(ops(nodesIn(tree.root))).toEqual(["first", "returned", "second", "x"]);
    expect(itemOfNode(tree, shared.producer)).toBeNull();
  });
});

describe("a transformer", () => {
  const graph = transformer(12);
  const tree = treeOf(graph);

  test("shows a module of one op as that op", () => {
    const head = group(tree, "c:lm_head").single as NodeItem;
    expect([head.module?.path, head.outputNames]).toEqual(["lm_head", ["logits"]]);
    expect(shownAs(head, new Set())).toBe(head);
    expect(keysToReveal(head)).toEqual([]);
  });

  test("sets masks and dead ops aside, but not the position embedding", () => {
    const held = (key: string) => ops(nodesIn(group(tree, key)));
    expect(held("unused:c:transformer")).toEqual(["all", "diff"]);
    expect(held("setup:c:transformer").join(" ")).toBe("arange arange arange le unsqueeze where");
  });

  test("never sets the failing op aside", () => {
    const node = graph.nodes.find(({ op }) => op === "le") as GraphNode;
    const failed = treeOf({ ...graph, error: { node, message: "no" } });
    expect(itemOfNode(failed, node)?.parent?.key).toBe("c:transformer");
  });

  test("counts its like blocks", () => {
    expect(group(tree, "c:transformer.h").repeat).toEqual({ count: 12, name: "Block" });
    expect(group(tree, "c:transformer").repeat).toBeNull();
  });
});

test("blocks without a class are alike only if they are wired alike", () => {
  const repeatOf = (secondIsResidual: boolean) => {
    const b = new Builder();
    const block = (label: string, x = b.input(), residual = true) =>
      b.module(label, null, () => {
        const h = b.op("relu", x);
        return b.op("add", residual ? x : h, h);
      });
    const x = b.input();
    b.module("stack", null, () => block("b", block("a", x), secondIsResidual));
    return group(treeOf(b.graph), "c:stack").repeat;
  };
  expect(repeatOf(true)).toEqual({ count: 2, name: "block" });
  expect(repeatOf(false)).toBeNull();
});

test("facts count a shared weight once and list what was returned first", () => {
  const b = new Builder();
  const [x, weight] = [b.input(), b.parameter()];
  let early = x;
  const late = b.module("cell", "Cell", () => {
    early = b.op("matmul", x, weight);
    return b.op("matmul", early, weight);
  });
  const graph = b.finish(b.op("add", early, late));
  const facts = clusterFacts(graph, graph.clusterByPath.get("cell") as GraphCluster);
  expect([facts.ops, facts.parameterCount, facts.parameterBytes]).toEqual([2, 6, 24]);
  expect(facts.inputs.map(({ row }) => row)).toEqual([x.row]);
  expect(facts.outputs.map(({ row }) => row)).toEqual([late.row, early.row]);
});

test("a neighbourhood holds what is within so many steps", () => {
  const b = new Builder();
  const chain = [b.input()];
  for (const op of "abcdef") chain.push(b.op(op, ...chain.slice(-1)));
  b.op("aside", chain[2]);
  const middle = chain[3].producer;
  expect(ops(upstream([middle]))).toEqual([..."abcx"]);
  expect(ops(downstream(b.graph, [middle]))).toEqual([..."cdef"]);
  const only = neighbourhood(b.graph, [middle], 2);
  const tree = buildTree(b.graph, { showValues: false, showConstants: true, only });
  expect(ops(nodesIn(tree.root))).toEqual([..."abcde"]);
  expect(tree.links).toHaveLength(4);
});

describe("sections", () => {
  test.each([
    ["a long chain", () => residualChain(8000)],
    ["256 experts", () => experts(256, 4)],
    ["a wide concat", () => experts(1000, 1)],
  ])("keep every group of %s small, and lose nothing", (_, make) => {
    const graph = make();
    const tree = treeOf(graph);
    expect(Math.max(...tree.groups.map(({ children }) => children.length))).toBeLessThan(64);
    expect(new Set(nodesIn(tree.root)).size).toBe(graph.nodes.length);
  });

  test("keep an expert in one piece", () => {
    const { links } = treeOf(experts(256, 4));
    const inner = links.filter(({ from, to }) => from.depth > 1 && to.depth > 1);
    expect(inner).toHaveLength(256 * 3);
    expect(inner.every(({ from, to }) => from.parent === to.parent)).toBe(true);
  });
});

test("the groups that the page makes up never make a cycle", () => {
  const flat = anyGraph({ maxNodes: 300, cyclic: false }).map((graph) => {
    for (const node of graph.nodes) node.cluster = null;
    return graph;
  });
  const property = fc.property(flat, fc.boolean(), (graph, showValues) => {
    const tree = buildTree(graph, { showValues, showConstants: true });
    const feeders = atOnce(feedersAmongSiblings(tree.links));
    const waiting = new Set(tree.byKey.values());
    for (let before = -1; before !== waiting.size; ) {
      before = waiting.size;
      for (const item of waiting) {
        if (!feeders.get(item)?.some((other) => waiting.has(other))) waiting.delete(item);
      }
    }
    expect([...waiting].map(({ key }) => key)).toEqual([]);
  });
  fc.assert(property, { seed: 7, numRuns: 60 });
});

test("a value's box stays in a cluster that reads it, and else stands between clusters", () => {
  const b = new Builder();
  let early = b.input();
  const late = b.module("cell", "Cell", () => {
    early = b.op("tanh", early);
    return b.op("relu", early);
  });
  b.finish(early);
  const tree = buildTree(b.finish(b.op("add", early, late)), {
    showValues: true,
    showConstants: true,
  });
  const places = [early, late].map((value) => tree.byKey.get(valueKey(value))?.parent?.key);
  expect(places).toEqual(["c:cell", "root"]);
});

test("clusters nested 20,000 deep exhaust no stack", () => {
  const b = new Builder();
  let cluster = b.addCluster("c", null);
  for (let depth = 1; depth < 20_000; depth++) {
    cluster = b.addCluster("c", null, cluster);
    cluster.path = `${depth}`;
  }
  const node = b.node("op", "relu", 1, cluster);
  b.connect(b.input(), node);
  expect(itemOfNode(treeOf(b.graph), node)?.depth).toBe(20_001);
}, 60_000);
