/** The numbers that a node can be coloured by, and how a folded cluster sums them up. */

import { byteCount, elementCount } from "../../graph";
import type { Comparison, GraphNode, GraphValue, Numbers, Part, Settings } from "../../protocol";
import { formatBytes, formatLevel } from "../../text/short";
import { type Flaw, flawIn, flawOf, isAllZero, isInexact, isNotCompared, worse } from "../flaws";
import { updateRatioOf } from "../updates";
import type { RAMPS } from "./palettes";

/** What one number would hide. */
export type Remark = "zero grad" | "all zeros" | "not compared" | "not counted" | "unknown";

export interface Measure {
  title: string;
  /** Goes before the number in a box. */
  label: string;
  /** What a folded cluster shows, for the legend. */
  folded: "largest" | "sum" | "mean" | "geometric mean";
  ramp: keyof typeof RAMPS;
  logarithmic: boolean;
  /** Left out, the scale spans the graph's own numbers. */
  domain?: readonly [low: number, high: number];
  of(node: GraphNode): number | null;
  /** A cluster's number, where that does not follow from those of its nodes. */
  together?(nodes: readonly GraphNode[]): number | null;
  /** The graph's number, if a folded cluster is to show its share of it. */
  whole?: number | undefined;
  /** Whether the node counts towards its cluster's number. Left out, all do. */
  counts?(node: GraphNode): boolean;
  /** Stands in for the number, which covers finite elements alone. */
  flaw?(node: GraphNode): Flaw | null;
  remark?(value: GraphValue): Remark | null;
  format(level: number): string;
  /** What the legend says if no node has a number. */
  whyNone?: string;
}

function overOutputs(
  read: (value: GraphValue) => number | null,
  combine: (a: number, b: number) => number = Math.max,
) {
  return (node: GraphNode) => {
    let result: number | null = null;
    for (const value of node.outputs) {
      const level = read(value);
      if (level !== null) result = result === null ? level : combine(result, level);
    }
    return result;
  };
}

/** The largest magnitude, apart from a mask's fill and unwritten memory. */
function largestMagnitude(numbers: Numbers, value: GraphValue): number | null {
  // Token ids and indices are names, not sizes.
  const stats = isInexact(value) ? numbers.stats(value.row, "value") : null;
  const exclusion = numbers.exclusion(value.row);
  // Of a mask itself only zeros would be left.
  if (exclusion) return exclusion.largest || null;
  return stats?.min == null ? null : Math.max(Math.abs(stats.min), Math.abs(stats.max ?? 0));
}

const flawsIn = (numbers: Numbers, part: Part) => (node: GraphNode) =>
  node.outputs.reduce<Flaw | null>((all, { row }) => worse(all, flawOf(numbers, row, part)), null);

/** A tensor exists, but its statistics are still to be read, or were lost. */
const isUnread = (numbers: Numbers, value: GraphValue, part: Part) =>
  isInexact(value) && numbers.keeping(value.row, part) !== null && !numbers.stats(value.row, part);

/** A bias that starts at zero is no dead layer. */
const isDead = (numbers: Numbers, value: GraphValue) =>
  value.producer.inputs.length > 0 && isAllZero(numbers, value, "value");

function valueRemark(numbers: Numbers, value: GraphValue): Remark | null {
  if (isDead(numbers, value)) return "all zeros";
  return isUnread(numbers, value, "value") ? "unknown" : null;
}

/** Rounding noise stays pale, and the least error that counts as a difference is plain to see. */
function errorDomain(comparison: Comparison | null): [low: number, high: number] {
  let [noise, least, most] = [1e-9, Infinity, 0];
  for (const row of comparison?.rows ?? []) {
    const error = row?.value.error;
    if (!error || error === Infinity) continue;
    if (row.value.verdict === "differs")
      [least, most] = [Math.min(least, error), Math.max(most, error)];
    else noise = Math.max(noise, error);
  }
  if (most === 0) return [noise, Math.max(1, noise * 10)];
  return [least / Math.max(4, Math.sqrt(most / least)), most];
}

/** A weight's own, or those of the weights that an op reads. */
const updateOf = (numbers: Numbers, { kind, inputs, outputs }: GraphNode) =>
  updateRatioOf(numbers, new Set(kind === "parameter" ? outputs : inputs));

type Numeric = "value" | "grad" | "update" | "zeros" | "bytes" | "error";

export const MEASURES: Record<Numeric, (numbers: Numbers) => Measure> = {
  value: (numbers) => ({
    title: "Largest magnitude",
    label: "max",
    folded: "largest",
    ramp: "magnitude",
    logarithmic: true,
    format: formatLevel,
    of: overOutputs((value) => largestMagnitude(numbers, value)),
    flaw: flawsIn(numbers, "value"),
    remark: (value) => valueRemark(numbers, value),
  }),
  grad: (numbers) => ({
    title: "Gradient norm",
    label: "grad",
    folded: "geometric mean",
    ramp: "magnitude",
    logarithmic: true,
    format: formatLevel,
    of: overOutputs((value) => numbers.stats(value.row, "grad")?.norm ?? null, Math.hypot),
    flaw: flawsIn(numbers, "grad"),
    remark(value) {
      if (isAllZero(numbers, value, "grad")) return "zero grad";
      return isUnread(numbers, value, "grad") ? "unknown" : null;
    },
  }),
  update: (numbers) => ({
    title: "Update-to-weight ratio",
    label: "update",
    folded: "geometric mean",
    ramp: "magnitude",
    logarithmic: true,
    format: formatLevel,
    of: (node) => (flawIn(updateOf(numbers, node)) ? null : updateOf(numbers, node)),
    counts: (node) => node.kind === "parameter",
    flaw: (node) => flawIn(updateOf(numbers, node)),
    whyNone: "No update was measured here. gw.watch measures those of each step.",
  }),
  zeros: (numbers) => ({
    title: "Share of zeros",
    label: "zeros",
    folded: "largest",
    ramp: "alarm",
    logarithmic: false,
    domain: [0, 1],
    // Only a tensor of nothing but zeros reads 100%.
    format: (share) => `${share < 1 ? Math.min(99, Math.round(share * 100)) : 100}%`,
    of: overOutputs((value) => {
      const stats = isInexact(value) ? numbers.stats(value.row, "value") : null;
      const count = elementCount(value);
      const isUnwritten = numbers.exclusion(value.row)?.kind === "unwritten";
      return stats && count && !isUnwritten ? stats.zeros / count : null;
    }),
    remark: (value) => valueRemark(numbers, value),
    counts: (node) => node.inputs.length > 0,
  }),
  bytes: () => ({
    title: "Bytes",
    label: "",
    folded: "sum",
    ramp: "magnitude",
    logarithmic: true,
    format: (bytes) => formatBytes(Math.round(bytes)),
    of: overOutputs(byteCount, (a, b) => a + b),
  }),
  error: (numbers) => ({
    title: "Relative error",
    label: "error",
    folded: "largest",
    ramp: "alarm",
    logarithmic: true,
    format: formatLevel,
    domain: errorDomain(numbers.comparison),
    of: overOutputs((value) => numbers.comparison?.rows[value.row]?.value.error ?? null),
    remark: (value) => (isNotCompared(numbers, value) ? "not compared" : null),
  }),
};

/** JSON has no such numbers, so they arrive as text. */
export const WIRE_FLAWS = new Map<unknown, Flaw>([
  ["NaN", "NaN"],
  ["Infinity", "Inf"],
  ["-Infinity", "Inf"],
]);

export function customMeasure(levels: NonNullable<Settings["_custom_colors"]>): Measure {
  return {
    title: "Custom",
    label: "",
    folded: "mean",
    ramp: "magnitude",
    logarithmic: false,
    format: formatLevel,
    of: (node) => {
      const level = levels[node.id];
      return typeof level === "number" && !Number.isNaN(level) ? level : null;
    },
    flaw: (node) => WIRE_FLAWS.get(levels[node.id]) ?? null,
  };
}

export function aggregate(measure: Measure, nodes: Iterable<GraphNode>): number | null {
  let [count, positives, sum, logSum, largest] = [0, 0, 0, 0, -Infinity];
  for (const node of nodes) {
    const level = measure.counts?.(node) === false ? null : measure.of(node);
    if (level === null) continue;
    count++;
    sum += level;
    largest = Math.max(largest, level);
    if (level > 0) {
      positives++;
      logSum += Math.log(level);
    }
  }
  if (count === 0) return null;
  const geometric = positives ? Math.exp(logSum / positives) : 0;
  return { largest, sum, mean: sum / count, "geometric mean": geometric }[measure.folded];
}
