/** The display tree of the graph on show. A large graph's first one is built a slice at a time. */

import { computed, effect, type ReadonlySignal, signal } from "@preact/signals";
import {
  buildTree,
  groupFacts,
  nodesWithWeights,
  type Tree,
  type TreeOptions,
  treeSteps,
} from "../graph";
import { trafficIn } from "../graph/wiring";
import { type Graph, inSlices, nextTask, type Steps } from "../protocol";

const BUILT_AT_ONCE = 15_000;

export interface TreeRequest {
  graph: Graph;
  options: TreeOptions;
}

const isRolled = ({ options }: TreeRequest) => Boolean(options.shownCalls?.size);
const isLike = (a: TreeRequest | null | undefined, b: TreeRequest | null) =>
  a?.graph === b?.graph && (!a || !b || isRolled(a) === isRolled(b));

/** Null meanwhile, as after unrolling. Other trees come at once, since actions read the new one. */
export function treeSignal(
  request: ReadonlySignal<TreeRequest | null>,
  lifetime: AbortSignal,
): ReadonlySignal<Tree | null> {
  const first = signal<{ request: TreeRequest; tree: Tree | null } | null>(null);
  const waits = (wanted: TreeRequest, built = first.peek()) =>
    wanted.graph.nodes.length > BUILT_AT_ONCE && !isLike(built?.request, wanted);

  async function build(wanted: TreeRequest, stop: AbortSignal) {
    // If it fails, the build below fails too, and is reported where a small graph's would be.
    const tree = await inSlices(prepared(wanted), stop).catch(() => null);
    await nextTask();
    if (!stop.aborted) first.value = { request: wanted, tree };
  }

  const dispose = effect(() => {
    const wanted = request.value;
    if (!isLike(first.peek()?.request, wanted)) first.value = null;
    if (!wanted || !waits(wanted)) return;
    const building = new AbortController();
    void build(wanted, building.signal);
    return () => building.abort();
  });
  lifetime.addEventListener("abort", dispose);

  return computed(() => {
    const [wanted, built] = [request.value, first.value];
    if (!wanted || waits(wanted, built)) return null;
    return (built?.request === wanted && built.tree) || buildTree(wanted.graph, wanted.options);
  });
}

/** With what the opening view reads all at once: the wiring, and what the outermost cards hold. */
function* prepared({ graph, options }: TreeRequest): Steps<Tree> {
  const tree = yield* treeSteps(graph, options);
  yield* trafficIn.steps(tree);
  for (const child of tree.root.children) {
    if (child.kind !== "group") continue;
    yield;
    groupFacts(tree, child);
    yield;
    nodesWithWeights(child);
  }
  return tree;
}
