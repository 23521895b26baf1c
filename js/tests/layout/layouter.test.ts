import { describe, expect, test } from "vitest";
import { allKeys, type GroupItem, type Item, itemOfNode } from "../../src/graph";
import { chooseOpening, locate, type Measure } from "../../src/layout";
import type { Direction, Graph, GraphValue } from "../../src/protocol";
import { checkScene, flatten, layOut, measure, newComposer, requestFor, treeOf } from "./checks";
import { Builder, experts, residualChain, transformer } from "./graphs";

const DIRECTIONS: Direction[] = ["TB", "LR", "BT", "RL"];

describe("the look of a transformer", () => {
  test.each(DIRECTIONS)("flows %s with its residual stream in one line", async (direction) => {
    const graph = transformer(6);
    const scene = await layOut(graph, { direction });
    checkScene(scene);
    const stream = graph.nodes
      .filter(({ op, cluster }) => op === "add" && cluster?.className === "Block")
      .map((node) => locate(scene, itemOfNode(scene.tree, node) as Item))
      .map(({ x, y, width, height }) => ({ x: x + width / 2, y: y + height / 2 }));
    const [across, along] = /T/.test(direction) ? (["x", "y"] as const) : (["y", "x"] as const);
    expect(new Set(stream.map((point) => point[across])).size).toBe(1);
    const sign = direction === "TB" || direction === "LR" ? 1 : -1;
    const flow = stream.map((point) => sign * point[along]);
    expect(flow).toEqual(flow.toSorted((a, b) => a - b));
  });

  test("runs the mask down one rail, so more blocks make it no wider", async () => {
    const open = new Set(["c:transformer", "c:transformer.h"]);
    const [few, many] = await Promise.all([6, 60].map((n) => layOut(transformer(n), { open })));
    expect(many.width).toBe(few.width);
  });
});

describe("work", () => {
  test("like blocks share one run of Graphviz", async () => {
    const runs = async (graph: Graph) => {
      const { composer, jobs } = newComposer();
      await composer.layout(requestFor(treeOf(graph)));
      return jobs.length;
    };
    expect(await runs(transformer(126))).toBeLessThanOrEqual((await runs(transformer(12))) + 2);
    expect(await runs(residualChain(8000))).toBeLessThan(12);
  }, 60_000);

  test("a toggle redoes only the groups around it", async () => {
    const { composer } = newComposer();
    const request = requestFor(treeOf(transformer(4)));
    const before = new Set(flatten(await composer.layout(request)).levels);
    const open = new Set(request.open);
    open.delete("c:transformer.h.2.mlp");
    const after = flatten(await composer.layout({ ...request, open })).levels;
    expect(after.filter((level) => !before.has(level)).map(({ group }) => group.key)).toEqual([
      "root",
      "c:transformer",
      "c:transformer.h",
      "c:transformer.h.2",
    ]);
  });

  test("an expanded node is measured again, and again when it is closed", async () => {
    const { composer } = newComposer();
    let expanded = new Set<number>();
    const growing: Measure = {
      ...measure,
      box: (item) =>
        item.kind === "node" && expanded.has(item.node.id)
          ? { width: 400, height: 300 }
          : measure.box(item),
    };
    const request = requestFor(treeOf(transformer(2)), { measure: growing });
    const item = request.tree.links.at(-9)?.to as Item & { kind: "node" };
    const heights = [];
    for (expanded of [new Set<number>(), new Set([item.node.id]), new Set<number>()]) {
      const scene = await composer.layout({ ...request, expanded });
      checkScene(scene);
      heights.push(locate(scene, item).height);
    }
    expect(heights).toEqual([heights[0], 300, heights[0]]);
  });

  test("the last request wins, and progress reaches the total", async () => {
    const { composer } = newComposer();
    const tree = treeOf(residualChain(3000));
    const early = composer.layout(requestFor(tree));
    const reports: number[][] = [];
    const onProgress = (...report: number[]) => reports.push(report);
    const late = composer.layout(requestFor(tree, { open: new Set(), onProgress }));
    await expect(early).rejects.toMatchObject({ name: "AbortError" });
    expect(flatten(await late).levels).toHaveLength(1);
    expect(reports.at(-1)).toEqual([1, 1]);
  });

  test("a request that is cancelled halfway leaves nothing wrong behind", async () => {
    const { composer } = newComposer();
    const request = requestFor(treeOf(transformer(3)));
    const controller = new AbortController();
    const cancelling: Measure = {
      ...measure,
      header(group) {
        if (group.key === "c:transformer.h") controller.abort();
        return measure.header(group);
      },
    };
    const cancelled = composer.layout({
      ...request,
      measure: cancelling,
      signal: controller.signal,
    });
    await expect(cancelled).rejects.toMatchObject({ name: "AbortError" });
    checkScene(await composer.layout({ ...request, measure: cancelling }));
  });
});

describe("a prefetch", () => {
  const forGood = new AbortController().signal;

  async function shown(graph: Graph, keys: string[]) {
    const { composer, jobs } = newComposer();
    const request = requestFor(treeOf(graph), { open: new Set(keys) });
    const scene = await composer.layout(request);
    const prefetch = (key: string, signal = forGood) =>
      composer.prefetch(request.tree.byKey.get(key) as GroupItem, signal);
    return { composer, jobs, request, scene, prefetch };
  }

  test("spares a toggle every run of Graphviz, and gives the same picture", async () => {
    const keys = ["c:transformer", "c:transformer.h"];
    const { composer, jobs, request, scene, prefetch } = await shown(transformer(4), keys);
    const before = jobs.length;
    for (const block of [1, 2]) await prefetch(`c:transformer.h.${block}`);
    expect(jobs.length).toBeGreaterThan(before);
    expect((await composer.layout(request)).root).toBe(scene.root);

    jobs.length = 0;
    const toggled = { ...request, open: new Set([...keys, "c:transformer.h.1"]) };
    const opened = flatten(await composer.layout(toggled));
    expect(jobs).toEqual([]);
    const fresh = flatten(await newComposer().composer.layout(toggled));
    expect([...opened.closed.values()]).toEqual([...fresh.closed.values()]);
    const paths = ({ pieces }: typeof fresh) => pieces.map(({ piece }) => piece.path);
    expect(paths(opened)).toEqual(paths(fresh));
  });

  test("leaves out a large group, and one that would bring open groups along", async () => {
    for (const [layers, more] of [
      [60, []],
      [4, ["c:transformer.h.0"]],
    ] as const) {
      const { jobs, prefetch } = await shown(transformer(layers), ["c:transformer", ...more]);
      jobs.length = 0;
      await prefetch("c:transformer.h");
      expect(jobs).toEqual([]);
    }
  });

  test("neither cancels a real request nor is cancelled with harm", async () => {
    const { composer, request, prefetch } = await shown(transformer(4), ["c:transformer"]);
    const real = composer.layout(requestFor(request.tree));
    const outdated = new AbortController();
    const prefetched = prefetch("c:transformer.h.0.mlp", outdated.signal);
    outdated.abort();
    await expect(prefetched).rejects.toMatchObject({ name: "AbortError" });
    checkScene(await real);
  });
});

describe("beyond the limits of Graphviz's cells", () => {
  test("a very long picture is whole", async () => {
    const scene = await layOut(residualChain(3000));
    expect(scene.height).toBeGreaterThan(2 * 65_535);
    checkScene(scene);
  }, 60_000);

  test("so is a very wide one, whose edges run in bundles", async () => {
    const scene = await layOut(experts(1000, 1));
    expect(scene.width).toBeGreaterThan(65_535);
    expect(scene.root.edges.length).toBeLessThan(40);
    checkScene(scene);
  }, 60_000);
});

test("blocks whose insides veer sideways still stack straight", async () => {
  const widths = [2, 12].map(async (count) => {
    const b = new Builder();
    let x = b.input();
    for (let i = 0; i < count; i++) {
      x = b.module(`${i}`, "Block", () => {
        const [left, right] = [b.op("view", b.op("linear", x)), b.op("view", x)];
        let turned = right;
        b.module("rotate", "Rotate", () => {
          turned = b.op("neg", right);
          return b.op("mul", b.op("cos", b.op("sin", left)));
        });
        return b.op("relu", b.op("matmul", turned));
      });
    }
    return (await layOut(b.finish(x))).width;
  });
  expect(await widths[1]).toBe(await widths[0]);
});

test("parallel branches hang on both sides of their fork", async () => {
  const scene = await layOut(experts(7, 2));
  const [fork] = scene.root.boxes;
  expect(Math.abs(fork.x + fork.width / 2 - scene.width / 2)).toBeLessThan(4);
});

test("x + x is two edges that end apart", async () => {
  const b = new Builder();
  const x = b.input();
  const { root } = await layOut(b.finish(b.op("add", x, x)));
  expect(new Set(root.edges.map(({ end }) => end.x)).size).toBe(2);
});

describe("the opening view", () => {
  const opening = (graph: Graph, height: number, open: string[] = [], folded: string[] = []) => {
    const pane = { width: 1000, height };
    const tree = treeOf(graph);
    return [...chooseOpening({ tree, pane, direction: "TB", measure, open, folded })].sort();
  };

  test("shows embeddings, blocks, norm and head, unless the head would be out of view", () => {
    expect(opening(transformer(12), 400)).toEqual(["c:transformer"]);
    expect(opening(transformer(12), 200)).toEqual([]);
  });

  test("opens a long model rather than show one box", () => {
    const b = new Builder();
    let x = b.input();
    b.module("net", "Sequential", () => {
      for (let i = 0; i < 30; i++) x = b.layer(`${i}`, `Layer${i}`, x);
      return x;
    });
    expect(opening(b.finish(x), 400)).toEqual(["c:net"]);
  });

  test("leaves a norm's arithmetic folded while the blocks are", () => {
    const b = new Builder();
    const arithmetic = (x: GraphValue) => b.op("mul", b.op("rsqrt", b.op("mean", x)));
    let x = b.input();
    b.module("blocks", "ModuleList", () => {
      for (let i = 0; i < 12; i++) x = b.module(`${i}`, "Block", () => arithmetic(x));
      return x;
    });
    const normed = b.module("norm", "RMSNorm", () => arithmetic(x));
    const graph = b.finish(b.layer("head", "Linear", normed));
    expect(opening(graph, 500)).toEqual([]);
    expect(opening(graph, 1e5)).toContain("c:norm");
  });

  test.each([600, 1200, 2400])("opens no more than is legible in %i px", async (height) => {
    const graph = transformer(12);
    const open = new Set(opening(graph, height));
    expect(open.has("c:transformer.h")).toBe(height > 600);
    expect((await layOut(graph, { open })).height * 0.72).toBeLessThan(height);
  });

  test("opens everything that fits, but nothing that was set aside", () => {
    const graph = transformer(2);
    const real = allKeys(treeOf(graph)).filter((key) => key.startsWith("c:"));
    expect(opening(graph, 1e5)).toEqual(real.sort());
  });

  test("keeps to what the user chose", () => {
    const chosen = opening(transformer(2), 1e5, ["c:lm_head"], ["c:transformer"]);
    expect(chosen).toEqual(["c:lm_head"]);
  });

  test("unfolds to the op that raised", () => {
    const graph = transformer(12);
    const [node] = graph.clusterByPath.get("transformer.h.7.attn")?.members ?? [];
    graph.error = { node, message: "no" };
    expect(opening(graph, 600)).toContain("c:transformer.h.7.attn");
  });
});

test("a list of 256 experts is named as one, and its sections read from left to right", async () => {
  const b = new Builder();
  const x = b.input();
  const results: GraphValue[] = [];
  b.module("experts", "ModuleList", () => {
    for (let i = 0; i < 256; i++)
      results.push(b.module(`${i}`, "Expert", () => b.op("gelu", b.op("matmul", x))));
    return x;
  });
  const scene = await layOut(b.finish(b.op("stack", ...results)));
  const list = scene.tree.byKey.get("c:experts") as GroupItem;
  expect(list.repeat).toEqual({ count: 256, name: "Expert" });
  const lefts = results.map(
    ({ producer }) => locate(scene, itemOfNode(scene.tree, producer) as Item).x,
  );
  expect(lefts).toEqual(lefts.toSorted((a, b) => a - b));
}, 60_000);
