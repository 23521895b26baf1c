/** A DOT file with clusters looks as it does in Graphviz. */

import { instance } from "@viz-js/viz";
import { expect, test } from "vitest";
import { locate, type Scene } from "../../src/layout";
import type { Direction, DotAttrs, Graph } from "../../src/protocol";
import { checkScene, flatten, layOut } from "./checks";
import { Builder } from "./graphs";

type Edge = [tail: string, head: string, attrs?: DotAttrs];

/** A node is in the cluster named by its first letter, if `clusters` has that letter. */
function dotFile(edges: Edge[], clusters: Record<string, DotAttrs>, attrs: DotAttrs = {}): Graph {
  const b = new Builder();
  const homes = Object.entries(clusters).map(([letter, dot]) => {
    const cluster = b.addCluster(`cluster_${letter}`, null);
    return [letter, Object.assign(cluster, { dot })] as const;
  });
  const names = [...new Set(edges.flatMap((edge) => [edge[0], edge[1]]))];
  const nodes = names.map((name) => {
    const node = b.node("op", name, 1, new Map(homes).get(name[0]) ?? null);
    return Object.assign(node, { name, dot: {}, edgeAttrs: {} as Record<number, DotAttrs> });
  });
  for (const [tail, head, own = {}] of edges) {
    const reader = nodes[names.indexOf(head)];
    reader.edgeAttrs[reader.inputs.length] = own;
    b.connect(nodes[names.indexOf(tail)].outputs[0], reader);
  }
  return { ...b.graph, dot: { directed: true, attrs, groups: [] } };
}

const frameOf = (scene: Scene, letter: string) =>
  locate(scene, scene.tree.byKey.get(`c:cluster_${letter}`) ?? scene.tree.root);

const LADDER: Edge[] = [
  ["a0", "a1"],
  ["a1", "a2"],
  ["b0", "b1"],
  ["b1", "b2"],
  ["start", "a0"],
  ["start", "b0"],
  ["a0", "b2"],
  ["b1", "a2"],
];

test.each<Direction>(["TB", "BT", "LR", "RL"])(
  "nodes keep their ranks in %s",
  async (direction) => {
    const scene = await layOut(dotFile(LADDER, { a: {}, b: {} }), { direction });
    checkScene(scene);
    const text = `digraph{subgraph cluster_a{a0 a1 a2} subgraph cluster_b{b0 b1 b2}
    ${LADDER.map((edge) => edge.join("->")).join(";")}}`;
    const plain = (await instance()).renderString(text, { format: "plain" });
    const rankOf = (name: string) => plain.match(new RegExp(`node ${name} \\S+ (\\S+)`))?.[1];
    const along = direction === "TB" || direction === "BT" ? "y" : "x";
    const boxes = [...flatten(scene).closed].flatMap(([item, box]) =>
      item.kind === "node" ? { name: item.node.name, at: Math.round(box[along]) } : [],
    );
    for (const a of boxes) {
      for (const b of boxes) expect(a.at === b.at).toBe(rankOf(a.name) === rankOf(b.name));
    }
  },
);

test("each of many edges through a frame has a line of its own, until the frame is folded", async () => {
  const edges = Array.from({ length: 60 }, (_, i): Edge => [`a${i}`, "sink"]);
  const graph = dotFile(edges, { a: {} });
  const open = await layOut(graph);
  checkScene(open);
  expect(new Set(flatten(open).pieces.map(({ piece }) => piece.path)).size).toBe(60);
  const beside = dotFile([...edges, ["b0", "b1"]], { a: {}, b: {} });
  const folded = await layOut(beside, { open: new Set(["c:cluster_b"]) });
  checkScene(folded);
  expect(flatten(folded).pieces).toHaveLength(2);
});

test.each(["true", "false"])("lhead and ltail with compound=%s", async (compound) => {
  const clipped: Edge = ["a1", "b0", { ltail: "cluster_a", lhead: "cluster_b", minlen: "2" }];
  const edges: Edge[] = [["a0", "a1"], clipped, ["b0", "b1"]];
  const scene = await layOut(dotFile(edges, { a: {}, b: {} }, { compound }));
  const [a, b] = [frameOf(scene, "a"), frameOf(scene, "b")];
  const { start, end } = flatten(scene).pieces[1];
  const gaps = [start.y - a.y - a.height, end.y - b.y].map((gap) => Math.abs(gap) < 2);
  expect(gaps).toEqual([compound === "true", compound === "true"]);
});

test("a rank holds across clusters", async () => {
  const graph = dotFile(LADDER.slice(0, 4), { a: {}, b: {} });
  const nodes = graph.nodes.filter(({ name }) => name === "a2" || name === "b0");
  const groups = [{ attrs: { rank: "same" }, nodes }];
  const scene = await layOut({ ...graph, dot: { directed: true, attrs: {}, groups } });
  checkScene(scene);
  const [a, b] = nodes.map(({ id }) =>
    locate(scene, scene.tree.byKey.get(`n${id}`) ?? scene.tree.root),
  );
  expect(a.y).toBeCloseTo(b.y);
});

test("a cluster's colours are Graphviz's, by any of its names", async () => {
  const clusters = {
    a: { style: "filled", color: "gray20", fontcolor: "0 0 1" },
    b: { bgcolor: "9", colorscheme: "blues9" },
  };
  const { root } = await layOut(dotFile(LADDER, clusters));
  expect(root.boxes.flatMap(({ inside }) => inside?.colors ?? [])).toEqual([
    { fill: "#333333", stroke: "#333333", title: "#ffffff" },
    { fill: "#08306b", stroke: null, title: null },
  ]);
});
