import fc from "fast-check";
import { expect, test } from "vitest";
import { allKeys, buildTree, type Item, nodesIn, type Tree } from "../../src/graph";
import { feedersAmongSiblings } from "../../src/graph/nesting";
import type { Graph, GraphNode, GraphValue } from "../../src/protocol";
import { atOnce } from "../../src/protocol";
import { checkScene, newComposer, requestFor } from "./checks";
import { anyGraph, Builder, transformer } from "./graphs";

const folded = (graph: Graph, except: GraphNode[] = [], showValues = false) =>
  buildTree(graph, { showValues, showConstants: true, foldShapeOps: { except: new Set(except) } });

const runsOf = (tree: Tree) => tree.groups.filter(({ role }) => role === "shape");
const labels = (tree: Tree) => runsOf(tree).map(({ label }) => label);

/** x, view, transpose, view, relu. */
function chain() {
  const b = new Builder();
  const values = [b.input()];
  for (const op of ["view", "transpose", "view", "relu"])
    values.push(b.op(op, values.at(-1) as GraphValue));
  return { b, values, nodes: values.map(({ producer }) => producer), graph: b.finish(values[4]) };
}

test("a chain of shape ops is one run, which opening all leaves folded", () => {
  const tree = folded(chain().graph);
  expect(labels(tree)).toEqual(["view → transpose → view"]);
  expect(allKeys(tree)).toEqual([]);
});

test("a run ends at a value that several ops read", () => {
  const { b, values, graph } = chain();
  b.finish(b.op("exp", values[1]));
  expect(labels(folded(graph))).toEqual(["view", "transpose → view"]);
});

test.each<[string, (graph: Graph, node: GraphNode) => unknown]>([
  ["raised", (graph, node) => Object.assign(graph, { error: { node, message: "no" } })],
  ["is marked", (_, node) => Object.assign(node, { marked: true })],
  ["is an output", (graph, node) => graph.outputs.push({ name: "y", value: node.outputs[0] })],
])("an op that %s keeps its box", (_, change) => {
  const { graph, nodes } = chain();
  change(graph, nodes[2]);
  expect(labels(folded(graph))).toEqual(["view", "view"]);
});

test("so does a blamed op", () => {
  const { graph, nodes } = chain();
  expect(labels(folded(graph, [nodes[1]]))).toEqual(["transpose → view"]);
});

test("a transposed weight and a module of shape ops stay in sight", () => {
  const b = new Builder();
  const x = b.input();
  const flat = b.module("flatten", "Flatten", () => b.op("view", x));
  const graph = b.finish(b.op("matmul", flat, b.op("transpose", b.parameter())));
  expect(labels(folded(graph))).toEqual([]);
});

test("with values shown, only the run's result keeps a box", () => {
  const [run] = runsOf(folded(chain().graph, [], true));
  expect(run.children.map(({ key }) => key)).toEqual(["n1", "n2", "n3", "v1.0", "v2.0"]);
});

test("folding loses no op and makes no cycle through a run", () => {
  const property = fc.property(
    anyGraph({ cyclic: false, maxInputs: 2 }),
    fc.boolean(),
    (graph, showValues) => {
      // Calls of modules never interleave, but random clusters do, which makes cycles of its own.
      for (const node of graph.nodes) node.cluster = null;
      const tree = folded(graph, [], showValues);
      const ids = (some: Tree) =>
        nodesIn(some.root)
          .map(({ id }) => id)
          .sort();
      expect(ids(tree)).toEqual(ids(buildTree(graph, { showValues, showConstants: true })));
      const feeders = atOnce(feedersAmongSiblings(tree.links));
      for (const run of runsOf(tree)) {
        const above = new Set<Item>(feeders.get(run));
        for (const item of above) for (const feeder of feeders.get(item) ?? []) above.add(feeder);
        expect(above.has(run)).toBe(false);
      }
    },
  );
  fc.assert(property, { seed: 7, numRuns: 300 });
});

test("an edge runs through a mark, with one arrowhead at its end", async () => {
  const scene = await newComposer().composer.layout(requestFor(folded(chain().graph)));
  expect(scene.root.edges.map(({ arrow }) => arrow !== null)).toEqual([false, true]);
  checkScene(await newComposer().composer.layout(requestFor(folded(transformer(2)))));
});

test("a cache is named only on the box that makes it", () => {
  const graph = transformer(1);
  const [node] = graph.clusterByPath.get("transformer.h.0.attn")?.members ?? [];
  graph.outputs.push({ name: "cache.layers.0.keys", value: node.outputs[0] });
  const named = [...folded(graph).byKey.values()].filter(({ outputNames }) =>
    outputNames.includes("cache.layers.0.keys"),
  );
  expect(named.map(({ key }) => key)).toEqual([`n${node.id}`]);
});
