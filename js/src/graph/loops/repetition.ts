/** Finds the stretches of a sequence of ops and modules that do the same again and again. */

import {
  each,
  type GraphCluster,
  type GraphNode,
  isCluster,
  type Source,
  type Steps,
} from "../../protocol";
import { append, at, cached, groupBy } from "../collections";

/** A module says plainly that it is called again. Loose ops must repeat more often. */
const LEAST_CALLS = { ofModule: 4, ofOps: 8 };
/** A loop of fewer calls and fewer nodes than this reads well as it ran. */
const SMALL = { calls: 8, nodes: 24 };
/** The share of the calls that must be alike. A first call, or a rare branch, may differ. */
const ALIKE = 0.6;
const MOST_TRIES = 8;
/** How many ops or lines a branch in a loop's body is taken to have at most. */
const NEAR = 12;

/** An op, or a cluster with all that it holds. */
export interface Entry {
  part: GraphNode | GraphCluster;
  /** Equal for the same module, or the same op of the same line. */
  code: string;
  /** Equal if they also read the same weights and inputs. */
  key: string;
  firstId: number;
  /** Of its first op. */
  source: Source | null;
  size: number;
}

export interface Repetition {
  /** The module that does most of the work, if one stands out. */
  main: GraphCluster | null;
  /** Pass n is `entries` from bound n to bound n + 1. */
  entries: readonly Entry[];
  bounds: number[];
  size: number;
}

export const isGiven = ({ kind }: GraphNode) => kind === "parameter" || kind === "input";

export function* repetitionsIn(entries: readonly Entry[]): Steps<Repetition[]> {
  const found: Repetition[] = [];
  const stretches = [entries];
  for (const stretch of stretches) {
    if (stretch.length < LEAST_CALLS.ofModule) continue;
    const best = (yield* bestIn(stretch, true)) ?? (yield* bestIn(stretch, false));
    if (!best) continue;
    found.push(best);
    stretches.push(stretch.slice(0, best.bounds[0]), stretch.slice(best.bounds.at(-1)));
  }
  return found;
}

/** Each pass runs one entry exactly once. Those that repeat equally often would give the same loop. */
function* bestIn(entries: readonly Entry[], byModule: boolean): Steps<Repetition | null> {
  const positions = new Map<string, number[]>();
  yield* each(entries, ({ part, key }, position) => {
    const isMark = isCluster(part) ? byModule && !part.isBody : !byModule && part.source;
    if (isMark) append(positions, key, position);
  });
  const least = LEAST_CALLS[byModule ? "ofModule" : "ofOps"];
  const repeated = [...positions.values()].filter(({ length }) => length >= least);
  let best: Repetition | null = null;
  for (const alike of [...groupBy(repeated, ({ length }) => length).values()].slice(
    0,
    MOST_TRIES,
  )) {
    const found = yield* around(entries, at(alike, 0));
    if (found && found.size > (best?.size ?? 0)) best = found;
  }
  return best;
}

/** What most often lies between one repeat and the next, and the least that ever does. */
function* usualGap(entries: readonly Entry[], repeats: readonly number[]) {
  const kinds = new Map<string, { gap: readonly Entry[]; count: number }>();
  let [last, shortest] = [{ gap: [] as readonly Entry[], count: 0 }, Infinity];
  yield* each(repeats.slice(1), (end, index) => {
    const gap = entries.slice(repeats[index], end);
    // Mostly it is like the one before, which saves naming it.
    if (gap.length !== last.gap.length || gap.some(({ key }, i) => key !== last.gap[i]?.key))
      last = cached(kinds, gap.map(({ key }) => key).join("\n"), () => ({ gap, count: 0 }));
    last.count++;
    shortest = Math.min(shortest, gap.length);
  });
  const { gap, count } = [...kinds.values()].reduce((a, b) => (b.count > a.count ? b : a));
  return { usual: gap, share: count / (repeats.length - 1), shortest };
}

/** A first pass may read an input where later ones read the result of the pass before. */
function isFirstRunOf(usual: Entry, first: Entry | undefined): boolean {
  if (first?.code !== usual.code) return false;
  const { part } = first;
  if (isCluster(part) || isCluster(usual.part)) return true;
  return usual.part.inputs.every(
    ({ producer }, position) => !isGiven(producer) || part.inputs[position]?.producer === producer,
  );
}

/** The last pass may leave out some of the `usual` entries, and run a few of its own between them. */
function endOfLastPass(entries: readonly Entry[], start: number, usual: readonly Entry[]): number {
  let [end, next] = [start, 0];
  for (let position = start; position < entries.length && position <= end + NEAR; position++) {
    const { key } = at(entries, position);
    const ahead = usual.slice(next, next + NEAR).findIndex((entry) => entry.key === key);
    if (ahead >= 0) [end, next] = [position + 1, next + ahead + 1];
  }
  return end;
}

/** An op that only some passes run may end one or open the next. Its line tells which. */
function writtenAbove(pass: readonly Entry[]): (entry: Entry) => boolean {
  const answers = new Map<string, boolean>(pass.map(({ code }) => [code, false]));
  return ({ part, code, source }) =>
    cached(answers, code, () => {
      if (!source || isCluster(part)) return false;
      const distances = pass
        .flatMap((other) =>
          other.source?.file === source.file ? other.source.line - source.line : [],
        )
        .filter((distance) => Math.abs(distance) <= NEAR);
      return distances.length > 0 && distances.every((distance) => distance > 0);
    });
}

/** `repeats` are the positions of the entry that each pass runs once. */
function* around(entries: readonly Entry[], repeats: number[]): Steps<Repetition | null> {
  const { usual, share, shortest } = yield* usualGap(entries, repeats);
  if (share < ALIKE || (usual.length < 2 && !isCluster(at(usual, 0).part))) return null;

  const before = at(repeats, 0) - usual.length;
  const missesFirst = usual.every((entry, index) => isFirstRunOf(entry, entries[before + index]));
  const marks = missesFirst ? [before].concat(repeats) : repeats;

  // A pass begins with whatever comes before every mark, the first included.
  const leadsAll = (back: number) =>
    marks.every((mark) => entries[mark - back]?.code === usual.at(-back)?.code);
  let lead = 0;
  for (; lead + 1 < shortest && leadsAll(lead + 1); lead++) yield;
  const last = at(marks, marks.length - 1);
  const end = endOfLastPass(entries, last + 1, usual.slice(1, usual.length - lead));
  const opensPass = writtenAbove(entries.slice(last - lead, end));
  const bounds = marks.map((mark, index) => {
    let start = mark - lead;
    while (index > 0 && start - 1 > at(marks, index - 1) && opensPass(at(entries, start - 1)))
      start--;
    return start;
  });
  bounds.push(end);
  let size = 0;
  yield* each(entries.slice(bounds[0], end), (entry) => {
    size += entry.size;
  });
  if (marks.length < SMALL.calls && size < SMALL.nodes) return null;
  const modules = usual.filter(({ part }) => isCluster(part));
  const [main, next] = modules.sort((a, b) => b.size - a.size);
  const standsOut = main && main.size >= 2 * (next?.size ?? 0);
  return { main: standsOut ? (main.part as GraphCluster) : null, entries, bounds, size };
}
