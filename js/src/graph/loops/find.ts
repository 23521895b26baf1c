/** Finds loops: stretches of a run that do the same again and again, with the same weights. */

import type { Graph, GraphCluster, GraphNode } from "../../protocol";
import { at, groupBy } from "../collections";
import { oncePer } from "../memo";

/** A module says plainly that it is called again. Loose ops must repeat more often. */
const LEAST_CALLS = { ofModule: 4, ofOps: 8 };
/** A loop of fewer calls and fewer nodes than this reads well as it ran. */
const SMALL = { calls: 8, nodes: 24 };
/** The share of the calls that must be alike. A first call, or a rare branch, may differ. */
const ALIKE = 0.6;
const MOST_TRIES = 8;

export interface Loop {
  /** The same for another run of the same code. */
  key: string;
  label: string;
  /** The cluster that holds it. */
  parent: GraphCluster | null;
  calls: Call[];
}

/** One pass through a loop. */
export interface Call {
  loop: Loop;
  index: number;
  /** Those directly in the loop's parent. */
  nodes: GraphNode[];
  clusters: GraphCluster[];
}

/** The call on show, for each loop that is rolled up. */
export type ShownCalls = ReadonlyMap<Loop, Call>;

export interface Loops {
  /** None lies inside another. */
  all: readonly Loop[];
  callOf(target: GraphNode | GraphCluster): Call | undefined;
}

/** An op, or a cluster with all that it holds. */
interface Step {
  part: GraphNode | GraphCluster;
  /** Equal for the same module, or the same op of the same line. */
  code: string;
  /** Equal if they also read the same weights and inputs. */
  key: string;
  firstId: number;
  size: number;
}

export const isCluster = (part: GraphNode | GraphCluster): part is GraphCluster => "path" in part;
const computes = ({ kind }: GraphNode) => kind === "op" || kind === "statement";
const isGiven = ({ kind }: GraphNode) => kind === "parameter" || kind === "input";

/** A module's second call is `name#2`. */
export const stemOf = ({ label, isBody }: GraphCluster): string =>
  isBody ? "" : label.replace(/#\d+$/, "");

export const loopsOf = oncePer((graph: Graph): Loops => {
  const all: Loop[] = [];
  const calls = new Map<GraphNode | GraphCluster, Call>();
  const extents = graph.dot ? new Map() : extentsOf(graph);
  function search(parent: GraphCluster | null, nodes: GraphNode[], clusters: GraphCluster[]) {
    if (nodes.length + clusters.length < LEAST_CALLS.ofModule) return;
    const steps = [
      ...nodes.filter(computes).map(opStep),
      ...clusters.flatMap((part) => {
        const extent = extents.get(part);
        const code = `module ${stemOf(part)}`;
        return extent ? [{ part, code, key: code, ...extent }] : [];
      }),
    ].sort((a, b) => a.firstId - b.firstId);
    for (const { label, passes } of loopsIn(steps)) {
      const loop: Loop = { key: `loop:${all.length}`, label, parent, calls: [] };
      loop.calls = passes.map((pass, index) => {
        const call: Call = { loop, index, nodes: [], clusters: [] };
        for (const { part } of pass) {
          if (isCluster(part)) call.clusters.push(part);
          else call.nodes.push(part);
          calls.set(part, call);
        }
        return call;
      });
      all.push(loop);
    }
  }
  if (!graph.dot) {
    const outside = graph.nodes.filter(({ cluster }) => !cluster);
    search(
      null,
      outside,
      graph.clusters.filter(({ parent }) => !parent),
    );
    for (const cluster of graph.clusters) {
      const call = calls.get(cluster) ?? (cluster.parent && calls.get(cluster.parent));
      if (call) calls.set(cluster, call);
      else search(cluster, cluster.members, cluster.children);
    }
  }
  return {
    all,
    callOf(target) {
      if (isCluster(target)) return calls.get(target);
      // A weight lies where it was first read, but serves every call.
      if (target.kind === "parameter") return undefined;
      return (target.cluster && calls.get(target.cluster)) ?? calls.get(target);
    },
  };
});

/** Of each cluster that ran an op. */
function extentsOf(graph: Graph): Map<GraphCluster, Pick<Step, "firstId" | "size">> {
  const extents = new Map<GraphCluster, Pick<Step, "firstId" | "size">>();
  for (const cluster of graph.clusters.toReversed()) {
    let [firstId, size] = [Infinity, 0];
    for (const node of cluster.members) {
      if (computes(node)) [firstId, size] = [Math.min(firstId, node.id), size + 1];
    }
    for (const child of cluster.children) {
      const inner = extents.get(child);
      if (inner) [firstId, size] = [Math.min(firstId, inner.firstId), size + inner.size];
    }
    if (size) extents.set(cluster, { firstId, size });
  }
  return extents;
}

/** The same line with other weights is another layer, not another call. */
function opStep(node: GraphNode): Step {
  const code = `${node.op} ${node.source?.file}:${node.source?.line}`;
  let key = code;
  for (const { producer } of node.inputs) if (isGiven(producer)) key += ` ${producer.id}`;
  return { part: node, code, key, firstId: node.id, size: 1 };
}

/** A first pass may read an input where later ones read the result of the pass before. */
function isFirstRunOf(usual: Step, first: Step | undefined): boolean {
  if (first?.code !== usual.code) return false;
  const { part } = first;
  if (isCluster(part) || isCluster(usual.part)) return true;
  return usual.part.inputs.every(
    ({ producer }, position) => !isGiven(producer) || part.inputs[position]?.producer === producer,
  );
}

interface Found {
  label: string;
  passes: Step[][];
  start: number;
  end: number;
  size: number;
}

function loopsIn(steps: Step[]): Found[] {
  const found: Found[] = [];
  const stretches = [steps];
  for (const stretch of stretches) {
    const loop = bestLoop(stretch, true) ?? bestLoop(stretch, false);
    if (!loop) continue;
    found.push(loop);
    stretches.push(stretch.slice(0, loop.start), stretch.slice(loop.end));
  }
  return found;
}

/** Each pass runs one step exactly once. Steps that repeat equally often would give the same loop. */
function bestLoop(steps: Step[], byModule: boolean): Found | undefined {
  const marks = ({ part }: Step) =>
    isCluster(part) ? byModule && !part.isBody : !byModule && part.source;
  const positions = [...steps.keys()].filter((position) => marks(at(steps, position)));
  const repeated = [...groupBy(positions, (position) => at(steps, position).key).values()].filter(
    ({ length }) => length >= LEAST_CALLS[byModule ? "ofModule" : "ofOps"],
  );
  const tries = [...groupBy(repeated, ({ length }) => length).values()].slice(0, MOST_TRIES);
  const loops = tries.flatMap((alike) => loopAround(steps, at(alike, 0)) ?? []);
  return loops.sort((a, b) => b.size - a.size)[0];
}

/** `repeats` are the positions of the step that each pass runs once. */
function loopAround(steps: Step[], repeats: number[]): Found | null {
  const keyAt = (position: number) => steps[position]?.key;
  const gaps = repeats.slice(1).map((next, index) => steps.slice(at(repeats, index), next));
  const kinds = groupBy(gaps, (gap) => gap.map(({ key }) => key).join("\n"));
  const alike = [...kinds.values()].reduce((a, b) => (b.length > a.length ? b : a));
  const usual = at(alike, 0);
  const { part } = at(usual, 0);
  if (alike.length < ALIKE * gaps.length || (usual.length < 2 && !isCluster(part))) return null;

  const before = at(repeats, 0) - usual.length;
  const missesFirst = usual.every((step, index) => isFirstRunOf(step, steps[before + index]));
  const marks = missesFirst ? [before, ...repeats] : repeats;

  // A pass begins with whatever comes before every mark, the first included.
  const shortest = gaps.reduce((least, { length }) => Math.min(least, length), Infinity);
  const leadsAll = (back: number) =>
    marks.every((mark) => steps[mark - back]?.code === usual.at(-back)?.code);
  let lead = 0;
  while (lead + 1 < shortest && leadsAll(lead + 1)) lead++;
  const last = at(marks, marks.length - 1);
  let end = last + 1;
  while (end - last < usual.length - lead && keyAt(end) === usual[end - last]?.key) end++;

  const starts = marks.map((mark) => mark - lead);
  const passes = starts.map((start, index) => steps.slice(start, starts[index + 1] ?? end));
  const size = passes.flat().reduce((sum, step) => sum + step.size, 0);
  if (passes.length < SMALL.calls && size < SMALL.nodes) return null;
  const modules = usual.filter((step) => isCluster(step.part));
  const [main, next] = modules.sort((a, b) => b.size - a.size);
  const standsOut = main && main.size >= 2 * (next?.size ?? 0);
  // The 0 of a Sequential names nothing.
  const label = (standsOut && stemOf(main.part as GraphCluster).replace(/^\d+$/, "")) || "loop";
  return { label, passes, start: at(starts, 0), end, size };
}
