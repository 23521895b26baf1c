/** FLOPs, time and saved bytes as colours. */

import type { CostColoring, Costs, GraphNode, OpCost } from "../../protocol";
import { formatBytes, formatFlops, formatSeconds } from "../../text/short";
import type { CostsAnswer } from "../costs";
import type { Measure } from "./measures";

const sum = (amounts: Iterable<number>) => [...amounts].reduce((a, b) => a + b, 0);

const hasBackward = (costs: Costs | null) =>
  [...(costs?.ops.values() ?? [])].some(({ backwardSeconds }) => backwardSeconds > 0);

const KINDS = {
  flops: {
    title: () => "Forward FLOPs",
    add: (ops: OpCost[]) => sum(ops.map(({ flops }) => flops)),
    format: formatFlops,
    whyNone: "No FLOPs were counted in this graph.",
  },
  time: {
    title: (costs: Costs | null) => (hasBackward(costs) ? "Time, forward and backward" : "Time"),
    add: (ops: OpCost[]) => sum(ops.map((op) => op.seconds + op.backwardSeconds)),
    format: formatSeconds,
    whyNone: "Not measured: g.profile() times each op.",
  },
  saved: {
    title: () => "Saved for backward",
    add: (ops: OpCost[]) => sum(new Map(ops.flatMap(({ storages }) => storages)).values()),
    format: (bytes: number) => formatBytes(Math.round(bytes)),
    whyNone: "Nothing was saved, or PyTorch's autograd was not at work.",
  },
};

export function costMeasure(kind: CostColoring, answer: CostsAnswer): Measure {
  const { title, add, format, whyNone } = KINDS[kind];
  const costs = typeof answer === "string" ? null : answer;
  const opsOf = (nodes: readonly GraphNode[]) =>
    nodes.flatMap(({ id }) => costs?.ops.get(id) ?? []);
  // What costs nothing stays plain, so that the costly ops stand out.
  const together = (nodes: readonly GraphNode[]) => add(opsOf(nodes)) || null;
  const isUncounted = ({ id }: GraphNode) => kind === "flops" && costs?.ops.get(id)?.isUncounted;
  const hasWhole = costs && (kind !== "flops" || costs.hasTotalFlops);
  return {
    title: title(costs),
    label: "",
    folded: "sum",
    ramp: "magnitude",
    logarithmic: true,
    format,
    of: (node) => together([node]),
    together,
    whole: hasWhole ? add([...costs.ops.values()]) : undefined,
    remark: ({ producer, index }) => (index === 0 && isUncounted(producer) ? "not counted" : null),
    whyNone: typeof answer === "string" ? answer : whyNone,
  };
}
