import { readFileSync } from "node:fs";
import { instance } from "@viz-js/viz";
import { afterEach, expect, test, vi } from "vitest";
import { inThisThread } from "../../src/layout/engine/backends";
import { Engine, leaseEngine } from "../../src/layout/engine/engine";

const { signal } = new AbortController();
const TWO_NODES = { dot: "digraph{a->b}", format: "plain" } as const;
const newEngine = () => new Engine(async () => inThisThread(await instance()));
const source = async () =>
  readFileSync(
    new URL("../../node_modules/@viz-js/viz/dist/viz-global.js", import.meta.url),
    "utf8",
  );

afterEach(() => vi.unstubAllGlobals());

test("it recovers from a crash", async () => {
  const engine = newEngine();
  const clusters = Array.from({ length: 800 }, (_, i) => `subgraph cluster${i}{n${i};`);
  const dot = `digraph{${clusters.join("")}${"}".repeat(clusters.length)}}`;
  await expect(engine.render({ dot, format: "plain" }, signal)).rejects.toThrow("Graphviz crashed");
  expect((await engine.render(TWO_NODES, signal)).output).toContain("edge a b");
}, 60_000);

test("errors are reported, also those of a run that succeeded", async () => {
  const engine = newEngine();
  const render = (dot: string) => engine.render({ dot, format: "plain" }, signal);
  await expect(render("digraph{a->}")).rejects.toThrow("syntax error");
  expect((await render("digraph{a[label=<<b>x</i>>]}")).errors).not.toEqual([]);
});

test("without workers it runs on the main thread, in a frame with an AMD loader too", async () => {
  const define = Object.assign(vi.fn(), { amd: true });
  vi.stubGlobal("define", define);
  vi.stubGlobal("document", { baseURI: "about:srcdoc" });
  const { engine, release } = leaseEngine(source);
  expect((await engine.render(TWO_NODES, signal)).output).toContain("edge a b");
  expect(define).not.toHaveBeenCalled();
  release();
});

test("views share one engine until the last has closed", () => {
  const never = () => new Promise<string>(() => {});
  const [first, second] = [leaseEngine(never), leaseEngine(never)];
  first.release();
  first.release();
  const third = leaseEngine(never);
  expect(new Set([first.engine, second.engine, third.engine]).size).toBe(1);
  second.release();
  third.release();
  const later = leaseEngine(never);
  expect(later.engine).not.toBe(first.engine);
  later.release();
});
