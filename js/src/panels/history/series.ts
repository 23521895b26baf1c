/** One value's statistics over the kept steps of a watched run. */

import { elementCount } from "../../graph";
import { oncePer } from "../../graph/memo";
import type { HistoryStep } from "../../host/host";
import type { Graph, GraphValue, Numbers, Part, Stats } from "../../protocol";
import { isFlawed, type Moment, nonfiniteText } from "../../text/quantities";

export type Measure = Moment | "zeros";

export interface Point {
  step: number;
  /** Null where the step lacks the value, or has no finite number for it. */
  y: number | null;
  /** What `y` leaves out, such as "3 NaN"; empty if all is finite. */
  nonfinite: string;
  /** Every element is zero, which a curve cannot tell from very small. */
  isZero: boolean;
}

const nodesByName = oncePer(
  (graph: Graph) => new Map(graph.nodes.map((node) => [node.name, node])),
);

/** A step may have another structure, where ids and rows mean other things. */
function counterpart(graph: Graph, value: GraphValue): GraphValue | undefined {
  return nodesByName(graph).get(value.producer.name)?.outputs[value.index];
}

export function statisticSeries(
  history: readonly HistoryStep[],
  value: GraphValue,
  part: Part,
  measure: Measure,
): Point[] {
  return history.map((kept) => pointOf(kept, counterpart(kept.graph, value), part, measure));
}

/** `value` is of that step's own graph. */
export function pointOf(
  { step, numbers }: HistoryStep,
  value: GraphValue | undefined,
  part: Part,
  measure: Measure,
): Point {
  const stats = value && numbers.stats(value.row, part);
  if (!stats) return { step, y: null, nonfinite: "", isZero: false };
  const y = measure === "zeros" ? stats.zeros / (elementCount(value) ?? 0) : stats[measure];
  return { step, y: finite(y), nonfinite: nonfiniteText(stats), isZero: isAllZero(stats) };
}

const isAllZero = (stats: Stats) => stats.min === 0 && stats.max === 0 && !isFlawed(stats);

export function updateSeries(history: readonly HistoryStep[], value: GraphValue): Point[] {
  return history.map(({ step, graph, numbers }) => {
    const same = counterpart(graph, value);
    const y = same ? numbers.updateRatio(same.row) : null;
    const nonfinite = y === null || Number.isFinite(y) ? "" : Number.isNaN(y) ? "NaN" : "Inf";
    return { step, y: finite(y), nonfinite, isZero: y === 0 };
  });
}

/** What the timeline marks at a step. A NaN counts even if it reaches no output. */
export const marksOf = oncePer((numbers: Numbers, graph: Graph) => {
  const grads = graph.nodes.flatMap(({ kind, outputs: [weight] }) =>
    kind === "parameter" && weight ? (numbers.stats(weight.row, "grad") ?? []) : [],
  );
  return {
    isNonfinite: numbers.finding !== null || numbers.hasNaN,
    zeroGrads: grads.filter(isAllZero).length,
    grads: grads.length,
  };
});

const finite = (y: number | null) => (Number.isFinite(y) ? y : null);

/** The place in the history of the step on show. */
export function shownPosition(history: readonly HistoryStep[], numbers: Numbers | null): number {
  const position = history.findIndex((kept) => kept.numbers === numbers);
  return position < 0 ? history.length - 1 : position;
}

/** The kernel holds the tensors of the latest step, and of the first with a NaN or Inf. */
export function isStepWhole(history: readonly HistoryStep[], numbers: Numbers): boolean {
  const position = shownPosition(history, numbers);
  return (
    position === history.length - 1 ||
    position === history.findIndex((kept) => kept.numbers.finding)
  );
}

export interface Axis {
  low: number;
  high: number;
  log: boolean;
  /** From 0 at `low` to 1 at `high`. */
  fraction(y: number): number;
}

/** Logarithmic where all is positive and spans more than a factor of thirty. */
export function axisOf(points: readonly Point[]): Axis | null {
  const ys = points.flatMap(({ y }) => y ?? []);
  if (ys.length === 0) return null;
  const [low, high] = [Math.min(...ys), Math.max(...ys)];
  const log = low > 0 && high > 30 * low;
  const warp = log ? Math.log : (y: number) => y / 2;
  const fraction = (y: number) =>
    low === high ? 0.5 : (warp(y) - warp(low)) / (warp(high) - warp(low));
  return { low, high, log, fraction };
}

/** An SVG path that breaks wherever a point has no number. */
export function pathOf(points: readonly Point[], at: (step: number, y: number) => string): string {
  return points
    .map(({ step, y }, position) => {
      if (y === null) return "";
      // A segment of no length, so that a lone point shows as a dot.
      return (points[position - 1]?.y ?? null) === null ? `M${at(step, y)}h0` : `L${at(step, y)}`;
    })
    .join("");
}
