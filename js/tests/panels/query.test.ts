import { expect, test } from "vitest";
import { search as inSteps } from "../../src/panels/search/query";
import type { GraphValue } from "../../src/protocol";
import { atOnce } from "../../src/protocol";
import { Builder } from "../layout/graphs";

const search = (...asked: Parameters<typeof inSteps>) => atOnce(inSteps(...asked));

function sample() {
  const b = new Builder();
  const typed = (value: GraphValue, facts: Partial<GraphValue>) => Object.assign(value, facts);
  const ids = typed(b.input("in:0"), { shape: ["batch", null], dtype: "int64" });
  const h = b.module("attn", "GPT2Attention", () => {
    const scores = typed(b.op("log_softmax", ids), { shape: [1, 32, 768], dtype: "bfloat16" });
    return typed(b.op("softmax", scores), { shape: [32, 768], dtype: "float16", device: "cuda:1" });
  });
  const outer = typed(b.op("softmax", h), { shape: [132, 7680] });
  const loss = typed(b.op("op::sum", outer), { shape: [] });
  loss.producer.dot = { label: { html: "<b>Total</b> cost" } };
  return b.finish(loss);
}

test.each([
  ["softmax", ["softmax_2", "softmax_3", "log_softmax_1"]],
  ["attn SOFTMAX", ["softmax_2", "log_softmax_1"]],
  ["attn", ["attn"]],
  ["gpt2attention", ["attn"]],
  ["32x768", ["log_softmax_1", "softmax_2"]],
  ["32 × 768", ["log_softmax_1", "softmax_2"]],
  ["[32, 768]", ["softmax_2"]],
  ["[ 32, 768 ]", ["softmax_2"]],
  ["(1, 32", ["log_softmax_1"]],
  ["batch×?", ["in:0"]],
  ["scalar", ["op::sum_4"]],
  ["[]", ["op::sum_4"]],
  ["float16", ["softmax_2"]],
  ["bf16", ["log_softmax_1"]],
  ["dtype:int", ["in:0"]],
  ["cuda", ["softmax_2"]],
  ["in:0", ["in:0"]],
  ["op::sum", ["op::sum_4"]],
  ["#3", ["softmax_3"]],
  ["total cost", ["op::sum_4"]],
  ["<b>", []],
  ["name:float", []],
  [".*", []],
  ["  ", []],
])("%s finds %j", (query, names) => {
  expect(search(sample(), query).map((hit) => ("op" in hit ? hit.name : hit.path))).toEqual(names);
});

test("an exact name comes before those that start with it", () => {
  const b = new Builder();
  let h = b.input();
  for (let count = 0; count < 200; count++) h = b.op("add", h);
  const graph = b.finish(h);
  const hits = search(graph, "add_1");
  expect([hits[0], hits.length]).toEqual([graph.nodes[1], 111]);
});

test.each([
  ["h.1 softmax", ["h.1.attn"]],
  ["1 softmax", ["h.1.attn"]],
  ["h[10] softmax", ["h.10.attn"]],
  ["h.11.attn.softmax", ["h.11.attn"]],
  ["h.1.softmax", ["h.1.attn"]],
  ["GPT2Block softmax", ["h.1.attn", "h.10.attn", "h.11.attn"]],
  ["GPT2Block", ["h.1", "h.10", "h.11"]],
  ["h.1", ["h.1", "h.1.attn"]],
])("%s finds what lies in %j", (query, paths) => {
  const b = new Builder();
  let h = b.input();
  // Ids past 100, so that no op is called softmax_1.
  for (let count = 0; count < 100; count++) h = b.op("neg", h);
  for (const block of ["h.1", "h.10", "h.11"]) {
    h = b.module(block, "GPT2Block", () => b.module("attn", "Attention", () => b.op("softmax", h)));
  }
  const hits = search(b.finish(b.op("softmax", h)), query);
  expect(hits.map((hit) => ("op" in hit ? hit.cluster?.path : hit.path))).toEqual(paths);
});
