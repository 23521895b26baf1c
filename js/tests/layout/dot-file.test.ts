import { expect, test } from "vitest";
import type { Mark, Scene } from "../../src/layout";
import type { DotAttrs, Graph } from "../../src/protocol";
import { checkScene, flatten, layOut, newComposer, requestFor, treeOf } from "./checks";
import { Builder, residualChain } from "./graphs";

/** A chain of named nodes, the last of them in a cluster. */
function dotFile(nodes: [string, DotAttrs][], edge: DotAttrs = {}, attrs: DotAttrs = {}): Graph {
  const b = new Builder();
  nodes.forEach(([name, dot], index) => {
    const node = b.node("op", name, 1, index === nodes.length - 1 ? b.addCluster("c", null) : null);
    Object.assign(node, { name, dot, edgeAttrs: { 0: edge } });
    if (index) b.connect(b.graph.values[index - 1], node);
  });
  return { ...b.graph, dot: { directed: true, attrs, groups: [] } };
}

const marksOf = (scene: Scene): Mark[] =>
  flatten(scene).levels.flatMap((level) =>
    [level, ...level.boxes, ...level.edges].flatMap(({ marks }) => marks ?? []),
  );
const textsOf = (scene: Scene) =>
  marksOf(scene).flatMap((mark) => (mark.kind === "text" ? mark.text : []));
const plainPair: [string, DotAttrs][] = [
  ["a", {}],
  ["b", {}],
];

test("labels, records and tables are drawn as text, and \\N is the real name", async () => {
  const graph = dotFile([
    ['say "<b>"', {}],
    ["node", { label: "I am \\N" }],
    ["in:0", { shape: "record", label: "<p> left|right" }],
    ["t", { label: { html: "<table><tr><td>a &amp; b</td></tr></table>" } }],
    ["name\\", { label: "ends in a backslash" }],
  ]);
  const texts = textsOf(await layOut(graph));
  expect(texts).toEqual([
    'say "<b>"',
    "I am node",
    "left",
    "right",
    "a & b",
    "ends in a backslash",
  ]);
});

test("an edge that crosses a wall has one label, one arrowhead and one colour", async () => {
  const scene = await layOut(dotFile(plainPair, { label: "once", color: "red", style: "dashed" }));
  checkScene(scene);
  expect(textsOf(scene).filter((text) => text === "once")).toHaveLength(1);
  const paths = flatten(scene)
    .pieces.flatMap(({ piece }) => piece.marks ?? [])
    .filter((mark) => mark.kind === "path");
  expect(new Set(paths.map(({ stroke }) => stroke))).toEqual(new Set(["#ff0000"]));
  expect(paths.filter(({ fill }) => fill)).toHaveLength(1);
  expect(paths.filter(({ fill }) => !fill).every(({ dash }) => dash === "dashed")).toBe(true);
});

test("an undirected file has no arrowheads, and keeps its ranks", async () => {
  const graph = dotFile([...plainPair, ["c", {}]]);
  const groups = [{ attrs: { rank: "same" }, nodes: graph.nodes.slice(0, 2) }];
  const scene = await layOut({ ...graph, dot: { directed: false, attrs: {}, groups } });
  expect(marksOf(scene).some((mark) => mark.kind === "path" && mark.fill)).toBe(false);
  expect(scene.root.boxes[0].y).toBe(scene.root.boxes[1].y);
});

test("dpi and size change nothing", async () => {
  const sizes = [{}, { dpi: "200", size: "0.2,0.2", ratio: "fill" }].map(async (attrs) => {
    const { width, height } = await layOut(dotFile(plainPair, {}, attrs as DotAttrs));
    return [width, height];
  });
  expect(await sizes[1]).toEqual(await sizes[0]);
});

test("links and images never reach Graphviz", async () => {
  const html = '<table><tr><td><IMG SRC="picture.png"/></td><td>kept</td></tr></table>';
  const graph = dotFile([
    ["a", { URL: "javascript:void 0", image: "picture.png", shapefile: "picture.png" }],
    ["b", { label: { html } }],
  ]);
  const { composer, jobs } = newComposer();
  expect(textsOf(await composer.layout(requestFor(treeOf(graph))))).toContain("kept");
  expect(jobs.map(({ dot }) => dot).join()).not.toMatch(/picture|javascript/);
});

test("a label that Graphviz cannot read costs no other node its look", async () => {
  const graph = dotFile([
    ["bad", { label: { html: "<b>a & b</i>" } }],
    ["good", { label: "fine" }],
    ["tab", { label: "a\u0001b" }],
  ]);
  expect(textsOf(await layOut(graph))).toEqual(expect.arrayContaining(["bad", "fine"]));
});

test("a cluster taller than a cell of Graphviz is whole", async () => {
  const graph = residualChain(450);
  for (const node of graph.nodes) node.dot = { shape: "box", height: "25" };
  const scene = await layOut({ ...graph, dot: { directed: true, attrs: {}, groups: [] } });
  expect(Math.max(...scene.root.boxes.map(({ height }) => height))).toBeGreaterThan(65_535);
  checkScene(scene);
}, 60_000);
