/** The picture shows one call, so the slider says which others hold a hit or are not sound. */

import { type Call, type Loop, loopsOf } from "../../graph";
import { each, type Graph, type Numbers, type Steps } from "../../protocol";
import type { Target } from "../../state/emphasis";
import { faultFinder } from "../../state/faults";

export const MARKS = { hit: "A hit", problem: "A problem", nonfinite: "NaN or Inf" } as const;
type Mark = keyof typeof MARKS;

/** More of one kind would only cover each other. */
const MOST_MARKS = 200;

export interface CallMark {
  call: Call;
  mark: Mark;
  /** The first of its kind. */
  isFirst: boolean;
}

/** A call has its gravest mark. Where there are too many, each stretch of the slider keeps one. */
export function* marksOf(
  loop: Loop,
  graph: Graph,
  numbers: Numbers,
  hits: Iterable<Target>,
): Steps<CallMark[]> {
  const { callOf } = loopsOf(graph);
  const marks = new Array<Mark | null>(loop.calls.length).fill(null);
  function put(part: Target | undefined, mark: Mark) {
    const call = part && callOf(part);
    if (call?.loop === loop) marks[call.index] = mark;
  }
  yield* each(hits, (hit) => put(hit, "hit"));
  const problems = numbers.diagnosis?.problems.filter(({ severity }) => severity !== "note") ?? [];
  for (const { nodeId } of problems) put(graph.nodeById.get(nodeId ?? -1), "problem");
  put(graph.error?.node, "problem");
  // An infinity that reaches no result, as a mask's, raises no alarm.
  const find = numbers.finding || numbers.hasNaN ? faultFinder(graph, numbers) : null;
  if (find) yield* each(graph.nodes, (node) => find([node]) && put(node, "nonfinite"));

  const shown: CallMark[] = [];
  const lastStretch = new Map<Mark, number>();
  yield* each(loop.calls, (call) => {
    const mark = marks[call.index];
    const stretch = Math.floor((call.index / loop.calls.length) * MOST_MARKS);
    if (!mark || lastStretch.get(mark) === stretch) return;
    shown.push({ call, mark, isFirst: !lastStretch.has(mark) });
    lastStretch.set(mark, stretch);
  });
  return shown;
}
