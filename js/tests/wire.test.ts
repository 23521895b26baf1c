// The fixtures come from tests/view/wire_fixtures.py, so these tests hold both sides together.
import { readFileSync } from "node:fs";
import { signal } from "@preact/signals";
import { describe, expect, test, vi } from "vitest";
import { prepareTrees } from "../src/graph";
import { Frames } from "../src/host/frames";
import { RequestQueue } from "../src/host/request-queue";
import { readWindow } from "../src/protocol/arrays";
import { decodeNumbers } from "../src/protocol/decode-numbers";
import { decodeStructure } from "../src/protocol/decode-structure";

const fixture = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url));
const graph = await decodeStructure(fixture("odd.structure"));
const numbers = await decodeNumbers(fixture("odd.numbers"));
const node = (name) => graph.nodes.find((candidate) => candidate.name === name);
const summary = (name, output = 0, part = "value") =>
  numbers.summary(node(name).outputs[output].row, part);

describe("structure", () => {
  test("ids keep their gaps and edges their order", () => {
    expect(graph.nodes.slice(0, 3).map(({ id }) => id)).toEqual([0, 2, 3]);
    expect(node("add").inputs.map(({ name }) => name)).toEqual(["x", "x"]);
    expect(node("x").outputs[0].consumers).toEqual([node("add")]);
    expect(node("if").inputs.map(({ name }) => name)).toEqual(["split:1", "row"]);
    expect(graph.outputs).toEqual([{ name: "result", value: node("if").outputs[0] }]);
  });

  test("clusters, bodies and odd facts arrive", () => {
    const inner = graph.clusterByPath.get("outer.inner");
    expect([inner.parent.path, inner.className]).toEqual(["outer", "Inner"]);
    expect(inner.returned).toEqual(node("add").outputs);
    expect(node("if").bodies[0].returned).toEqual(node("neg").outputs);
    expect(node("add").attrs).toEqual([
      ["fill", "-inf"],
      ["seed", "9007199254740993"],
    ]);
    expect(node("symbolic").outputs[0]).toMatchObject({
      shape: ["batch", null, 3],
      inferred: true,
    });
  });
});

describe("numbers", () => {
  test("statistics and previews", () => {
    expect(summary("x").stats).toMatchObject({ min: 0, max: 29, mean: 14.5, zeros: 1 });
    expect(summary("x").preview.shape).toEqual([4, 4]);
    expect([...summary("x").preview.data.slice(4, 8)]).toEqual([6, 7, 8, 9]);
    expect(summary("x", 0, "grad").stats.mean).toBe(0.5);
    expect(summary("symbolic")).toBeNull();
  });

  test("odd numbers are exact", () => {
    expect([...summary("big").preview.data]).toEqual([2n ** 53n + 1n, -3n]);
    expect(summary("big").stats.exactRange).toEqual(["-3", "9007199254740993"]);
    expect([...summary("split", 1).preview.data]).toEqual([Number.NaN, Infinity, -0]);
    expect([...summary("split", 0).preview.data]).toEqual([0, 1]);
    expect(summary("if").stats).toMatchObject({ min: null, nan: 1 });
    expect(summary("words")).toMatchObject({ state: "text", text: "['a<b' 'c']" });
  });

  test("only views share a storage", () => {
    expect(summary("whole").storage).toBe(summary("row").storage);
    expect([summary("whole").storage, summary("x").storage]).toEqual([0, null]);
    expect(Number(summary("row").address) - Number(summary("whole").address)).toBe(24);
  });

  test("a comparison brings the other run", async () => {
    const compared = await decodeNumbers(fixture("compared.numbers"));
    expect(compared.comparison.rows[0].value.verdict).toBe("differs");
    expect(compared.comparison.partnerSummary(0, "value").stats.max).toBe(29);
    expect(compared.stats(0, "value").max).toBe(58);
  });
});

test("a long run arrives whole, though it is decoded in pieces", async () => {
  const { nodes } = await decodeStructure(fixture("awaited.structure"));
  const names = [1, 2, 8, 9, 10, 20_999].map((row) => nodes[row].name);
  expect(names).toEqual(["exp", "exp_1", "exp_7", "odd", "exp_8", "exp_20997"]);
  expect(fixture("long.numbers").length).toBeGreaterThan(2 << 20);
  const [awaited, long] = await Promise.all(
    ["awaited", "long"].map((name) => decodeNumbers(fixture(`${name}.numbers`))),
  );
  for (const { dropped } of [awaited, long]) expect(dropped).toEqual({ value: 20, grad: 0 });
  expect(nodes.every((_, row) => long.summary(row, "value").preview.data[0] === row)).toBe(true);
});

test("a window of an exported tensor is the strided slice", () => {
  const bytes = new Uint8Array(Int16Array.from({ length: 24 }, (_, i) => i).buffer);
  const cut = readWindow("int16", [2, 3, 4], bytes, [
    [1, 2, 1],
    [0, 3, 2],
    [1, 4, 2],
  ]);
  expect([cut.shape, [...cut.data]]).toEqual([
    [1, 2, 2],
    [13, 15, 21, 23],
  ]);
});

test("numbers wait for their structure, and new ones keep the graph's identity", async () => {
  const frames = new Frames(signal(null), prepareTrees);
  const packets = new Map([[numbers.structure, fixture("odd.structure")]]);
  await frames.receive({ numbers: fixture("odd.numbers"), steps: [], packets: new Map() });
  expect(frames.shown.value).toBeNull();
  await frames.receive({ numbers: fixture("odd.numbers"), steps: [], packets });
  const first = frames.shown.value;
  await frames.receive({ numbers: fixture("compared.numbers"), steps: [], packets });
  expect(frames.shown.value.graph).toBe(first.graph);
  expect(frames.shown.value.numbers).not.toBe(first.numbers);
});

describe("requests", () => {
  test("a busy kernel gets no backlog of abandoned windows", async () => {
    const sent = [];
    const queue = new RequestQueue((content) => sent.push(content));
    for (let row = 0; row < 100; row++) {
      const scrolledPast = new AbortController();
      queue.ask({ row }, scrolledPast.signal).catch(() => {});
      scrolledPast.abort();
    }
    const last = queue.ask({ row: 100 }, new AbortController().signal);
    for (const { id, row } of sent) queue.receive({ id, row }, []);
    expect(sent.map(({ row }) => row)).toEqual([0, 1, 2, 3, 100]);
    expect((await last).reply.row).toBe(100);
  });

  test("a lost request is sent again, and closing rejects", async () => {
    vi.useFakeTimers();
    const sent = [];
    const queue = new RequestQueue((content) => sent.push(content));
    const answer = queue.ask({}, new AbortController().signal);
    vi.advanceTimersByTime(60_000);
    vi.useRealTimers();
    expect(sent).toHaveLength(2);
    queue.close("gone");
    await expect(answer).rejects.toThrow("gone");
  });
});
