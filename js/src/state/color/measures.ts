/** The numbers that a node can be coloured by, and how a folded cluster sums them up. */

import { byteCount, elementCount } from "../../graph";
import type { Comparison, GraphNode, GraphValue, Numbers, Settings, Stats } from "../../protocol";
import { formatBytes, formatLevel } from "../format";
import type { RAMPS } from "./palettes";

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
  /** Whether the node counts towards its cluster's number. Left out, all do. */
  counts?(node: GraphNode): boolean;
  format(level: number): string;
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

const isInexact = ({ dtype }: GraphValue) => dtype === null || /float|complex/.test(dtype);

const LIMITS: Record<string, number> = { float16: 65504, float64: Number.MAX_VALUE };
const FLOAT32_LIMIT = 3.4e38;

/** The largest magnitude, apart from the hugely negative constant that masks are filled with. */
export function largestMagnitude({ min, max }: Stats, dtype: string | null): number | null {
  if (min === null || max === null) return null;
  const isFill =
    -min >= (LIMITS[dtype ?? ""] ?? FLOAT32_LIMIT) / 2 ||
    [1e4, 1e9, 1e10, 1e30].some((fill) => Math.abs(min / fill + 1) < 0.02);
  if (isFill && max === min) return null;
  if (isFill && Math.abs(max) < -min / 100) return Math.abs(max) || null;
  return Math.max(Math.abs(min), Math.abs(max));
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

type Numeric = "value" | "grad" | "zeros" | "bytes" | "error";

export const MEASURES: Record<Numeric, (numbers: Numbers) => Measure> = {
  value: (numbers) => ({
    title: "Largest magnitude",
    label: "max",
    folded: "largest",
    ramp: "magnitude",
    logarithmic: true,
    format: formatLevel,
    of: overOutputs((value) => {
      // Token ids and indices are names, not sizes.
      const stats = isInexact(value) ? numbers.stats(value.row, "value") : null;
      return stats && largestMagnitude(stats, value.dtype);
    }),
  }),
  grad: (numbers) => ({
    title: "Gradient norm",
    label: "grad",
    folded: "geometric mean",
    ramp: "magnitude",
    logarithmic: true,
    format: formatLevel,
    of: overOutputs((value) => numbers.stats(value.row, "grad")?.norm ?? null, Math.hypot),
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
      return stats && count ? stats.zeros / count : null;
    }),
    // A bias that starts at zero is no dead layer.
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
  error: ({ comparison }) => ({
    title: "Relative error",
    label: "error",
    folded: "largest",
    ramp: "alarm",
    logarithmic: true,
    format: formatLevel,
    domain: errorDomain(comparison),
    of: overOutputs((value) => comparison?.rows[value.row]?.value.error ?? null),
  }),
};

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
