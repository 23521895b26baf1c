import { expect, test } from "vitest";
import { allKeys, buildTree, loopsOf, nodesIn, twinNode } from "../../src/graph";
import type { Graph, GraphValue } from "../../src/protocol";
import { emphasisOf, nodeOf } from "../../src/state/emphasis";
import { checkScene, newComposer, requestFor } from "./checks";
import { Builder, residualChain, transformer } from "./graphs";

const nth = (name: string, call: number) => (call ? `${name}#${call + 1}` : name);

/** The first call masks its prompt and has no cache to extend. The last ends early. */
function generation(calls: number, layers = 4): Graph {
  const b = new Builder();
  const weight = b.parameter();
  const caches: GraphValue[] = [];
  let ids = b.input("ids");
  for (let call = 0; call < calls; call++) {
    let x = b.op("last", ids);
    const hidden = b.module(nth("model", call), "Model", () => {
      if (call === 0) x = b.op("mask", x);
      for (let layer = 0; layer < layers; layer++) {
        x = b.module(`${layer}`, "Block", () => {
          const keys = b.op("linear", x, weight);
          caches[layer] = call ? b.op("cat", caches[layer], keys) : keys;
          return b.op("attend", x, caches[layer]);
        });
      }
      return x;
    });
    ids = b.op("append", ids, b.op("argmax", hidden));
    if (call < calls - 1) ids = b.op("check", ids);
  }
  return b.finish(ids);
}

/** Loose ops, each from its own line. */
function sampler(steps: number, ownWeights: boolean): Graph {
  const b = new Builder();
  let [x, weight] = [b.input(), b.parameter()];
  for (let step = 0; step < steps; step++) {
    if (ownWeights) weight = b.parameter();
    x = b.op("sub", x, b.op("tanh", b.op("matmul", x, weight)));
  }
  for (const node of b.graph.nodes)
    node.source = { file: "sample.py", line: node.op.length, text: "" };
  return b.finish(b.op("clip", x));
}

function rolled(graph: Graph, index: number) {
  const [loop] = loopsOf(graph).all;
  const shownCalls = new Map([[loop, loop.calls[index]]]);
  return buildTree(graph, { showValues: false, showConstants: true, shownCalls });
}

test("a loop is found by its module or by its lines, and every op lies in one call", () => {
  for (const [graph, label, outside] of [
    [generation(9), "model", []],
    [sampler(9, false), "loop", ["clip"]],
  ] as const) {
    const { all, callOf } = loopsOf(graph);
    expect(all.map((loop) => [loop.label, loop.calls.length])).toEqual([[label, 9]]);
    const ops = graph.nodes.filter(({ kind }) => kind === "op");
    const left = ops.filter((node) => !callOf(node)).map(({ op }) => op);
    expect(left).toEqual(outside);
  }
});

test.each([
  ["the same weight", false, 12],
  ["a weight of its own", true, 11],
])("a first pass whose ops all read the input, with %s", (_, hasOwnWeight, count) => {
  const b = new Builder();
  const [first, weight] = [b.parameter(), b.parameter()];
  let x = b.input();
  for (let step = 0; step < 12; step++) {
    x = b.op("add", x, b.op("mul", x, hasOwnWeight && step === 0 ? first : weight));
  }
  for (const node of b.graph.nodes) node.source = { file: "chain.py", line: 1, text: "" };
  const [{ calls }] = loopsOf(b.finish(x)).all;
  expect(calls.length).toBe(count);
  if (!hasOwnWeight) expect(calls[0].nodes.map(({ op }) => op)).toEqual(["mul", "add"]);
});

test("layers are no loop, not even around a shared activation", () => {
  const b = new Builder();
  let x = b.input();
  for (let layer = 0; layer < 20; layer++) {
    x = b.layer(`fc${layer}`, "Linear", x);
    x = b.module(nth("act", layer), "ReLU", () => b.op("relu", x));
  }
  for (const graph of [b.finish(x), sampler(20, true), transformer(12), residualChain(90)]) {
    expect(loopsOf(graph).all).toEqual([]);
  }
});

test.each([0, 1, 4, 8])(
  "call %i is drawn as it ran, with an edge for each operand",
  async (index) => {
    const graph = generation(9);
    const { callOf } = loopsOf(graph);
    const tree = rolled(graph, index);
    const ops = nodesIn(tree.root).filter(({ kind }) => kind === "op");
    expect(ops).toEqual(
      graph.nodes.filter((node) => node.kind === "op" && callOf(node)?.index === index),
    );
    for (const node of ops) {
      node.inputs.forEach(({ producer }, position) => {
        if (producer.kind === "parameter") return;
        const links = tree.links.filter(
          (link) => link.to.kind === "node" && link.to.node === node && link.position === position,
        );
        const from = links.map((link) => nodeOf(link.from));
        const [own, other] = [callOf(node), callOf(producer)];
        const twin = own && other && twinNode(producer, other, own);
        expect(from).toContain(twin ?? producer);
        if (twin && twin !== producer) expect(links.map(({ kind }) => kind)).toContain("back");
      });
    }
    const boxes = [...tree.byKey.values()];
    expect(boxes.some(({ kind, outputNames }) => kind === "value" && outputNames.length)).toBe(
      true,
    );
    for (const open of [allKeys(tree), ["loop:0"], []]) {
      checkScene(await newComposer().composer.layout(requestFor(tree, { open: new Set(open) })));
    }
  },
);

test("a step between like calls needs no run of Graphviz", async () => {
  const graph = generation(30);
  const { composer, jobs } = newComposer();
  await composer.layout(requestFor(rolled(graph, 5)));
  jobs.length = 0;
  await composer.layout(requestFor(rolled(graph, 20)));
  expect(jobs).toEqual([]);
});

test("an op has no twin where the calls run it unequally often", () => {
  const b = new Builder();
  let x = b.input();
  for (let call = 0; call < 9; call++) {
    x = b.module(nth("cell", call), "Cell", () =>
      b.op("tanh", b.op("add", call ? x : b.op("add", x))),
    );
  }
  const [{ calls }] = loopsOf(b.finish(x)).all;
  const twins = calls[3].clusters[0].members.map((node) => twinNode(node, calls[3], calls[0])?.op);
  expect(twins).toEqual([undefined, "tanh"]);
});

/** Each step is `[op, line, argument]`, and `net` is a module. Gives the graph and each op's pass. */
function program(passes: number, body: (pass: number) => unknown[]) {
  const b = new Builder();
  const truth = new Map();
  let x = b.input();
  for (let pass = 0; pass < passes; pass++) {
    for (const [op, line, other] of body(pass).filter(Boolean)) {
      x = op === "net" ? b.module(nth("net", pass), "Net", () => b.op("linear", x)) : b.op(op, x);
      x.producer.source = { file: "loop.py", line, text: "" };
      x.producer.attrs = other === undefined ? [] : [["other", `${other}`]];
      truth.set(x.producer, pass);
    }
  }
  return { graph: b.finish(b.op("after", x)), truth };
}

test.each([
  ["opens one pass", (t) => [t === 6 && ["div", 21], ["net", 22], ["mul", 23]]],
  ["opens every pass but the first", (t) => [t > 0 && ["add", 21], ["net", 22], ["mul", 23]]],
  ["opens the last pass", (t) => [t === 11 && ["add", 21], ["net", 22], ["mul", 23]]],
  ["ends one pass", (t) => [["net", 22], ["mul", 23], t === 6 && ["div", 24]]],
  [
    "lies in a function above the loop",
    () => [
      ["net", 22],
      ["mul", 19],
    ],
  ],
  ["interrupts the last pass", (t) => [["net", 22], t === 11 && ["clamp", 23], ["sub", 24]]],
  [
    "replaces another in the last",
    (t) => [["net", 22], t < 11 ? ["add", 23] : ["neg", 24], ["sub", 25]],
  ],
])("an op that %s lies in its own call", (_, body) => {
  const { graph, truth } = program(12, body);
  const { callOf } = loopsOf(graph);
  expect(graph.nodes.map((node) => callOf(node)?.index)).toEqual(
    graph.nodes.map((node) => truth.get(node)),
  );
});

test("a further op on the same line is nobody's twin", () => {
  const body = (t) => [["net", 1], t % 4 === 3 && ["mul", 2, 0], ["mul", 2, 100], ["div", 3]];
  const { graph } = program(12, body);
  const [{ calls }] = loopsOf(graph).all;
  const twins = calls.map((call) => twinNode(calls[1].nodes[0], calls[1], call));
  expect(twins.map((twin) => twin?.attrs[0][1])).toEqual(calls.map(() => "100"));
  expect(twinNode(calls[11].nodes[0], calls[11], calls[1])).toBeUndefined();
});

test("a selection marks no box that only stands in for another call's", () => {
  const graph = sampler(9, false);
  const tree = rolled(graph, 4);
  const node = loopsOf(graph).all[0].calls[4].nodes.at(-1);
  const emphasis = emphasisOf(tree, { kind: "node", node, value: node.outputs[0] }, null);
  const { item } = emphasis(new Set(allKeys(tree)));
  const marked = [...tree.ofNode.values()].filter((box) => item(box) && box.node !== node);
  expect(marked.map((box) => box.node)).toEqual([node.inputs[1].producer]);
});
