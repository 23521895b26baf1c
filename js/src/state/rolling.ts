/** Which call of each loop is on show. A step takes the folds and the selection along. */

import { batch, computed, effect, type ReadonlySignal, signal, untracked } from "@preact/signals";
import {
  type Call,
  clusterKey,
  type Loop,
  loopsOf,
  nodeKey,
  type OpenSet,
  pathOfKey,
  type ShownCalls,
  twinCluster,
  twinNode,
} from "../graph";
import { at } from "../graph/collections";
import type { Host, Shown } from "../host/host";
import type { Graph, GraphCluster, GraphNode, Settings } from "../protocol";
import { faultFinder } from "./faults";
import type { Folding } from "./folding";
import { areEqual, computedSet } from "./sets";

export interface Rolling {
  isRolled: ReadonlySignal<boolean>;
  /** Empty if the loops are unrolled, or there are none. */
  shownCalls: ReadonlySignal<ShownCalls>;
  stepTo(call: Call): void;
  setRolled(isRolled: boolean): void;
}

/** A group of the page's own is named after a node or a cluster. */
const NAMED_AFTER = /^((?:\w+:)*?)(?:n(\d+)|(c:.*))$/s;

/** The part that the display tree depends on. */
export function createShownCalls(graph: ReadonlySignal<Graph | null>) {
  const isRolled = signal(true);
  const chosen = signal<ReadonlyMap<string, number>>(new Map());
  // A choice that changes no call must not make a new tree.
  const calls = computedSet(() => {
    if (!graph.value || !isRolled.value) return [];
    const { all, callOf } = loopsOf(graph.value);
    const failed = graph.value.error && callOf(graph.value.error.node);
    return all.map(
      (loop) =>
        loop.calls[chosen.value.get(loop.key) ?? -1] ??
        (failed?.loop === loop ? failed : at(loop.calls, 0)),
    );
  });
  const shownCalls = computed(
    (): ShownCalls => new Map([...calls.value].map((call) => [call.loop, call])),
  );
  return { isRolled, chosen, shownCalls };
}

interface Surroundings {
  host: Host;
  graph: ReadonlySignal<Graph | null>;
  folding: Folding;
  /** Keeps the loop's frame where it is on the screen. */
  hold(loop: Loop): void;
  lifetime: AbortSignal;
}

/** A weight or an input lies in no call. Its NaN shows in the first that takes it up. */
function callAtFault({ graph, numbers }: Shown): Call | undefined {
  const { finding, comparison } = numbers;
  const node = graph.nodeById.get(finding?.nodeId ?? comparison?.firstNodeId ?? -1);
  const { callOf } = loopsOf(graph);
  if (!node || !finding || callOf(node)) return node && callOf(node);
  const find = faultFinder(graph, numbers);
  const reader = node.outputs[0]?.consumers.find((other) => find?.([other]));
  return reader && callOf(reader);
}

export function createRolling(
  { isRolled, chosen, shownCalls }: ReturnType<typeof createShownCalls>,
  { host, graph, folding, hold, lifetime }: Surroundings,
) {
  const { settings } = host;
  const callOf = (target: GraphNode | GraphCluster | undefined) =>
    target && graph.peek() ? loopsOf(graph.peek() as Graph).callOf(target) : undefined;

  /** What is in another call of the same loop becomes its twin, if it has one. */
  function idIn(to: Call, id: number): number {
    const node = graph.peek()?.nodeById.get(id);
    const from = callOf(node);
    return (node && from?.loop === to.loop && twinNode(node, from, to)?.id) || id;
  }
  function pathIn(to: Call, path: string): string {
    const cluster = graph.peek()?.clusterByPath.get(path);
    const from = callOf(cluster);
    return (cluster && from?.loop === to.loop && twinCluster(cluster, from, to)?.path) || path;
  }
  function keysIn(to: Call, keys: OpenSet, from: Call): Set<string> {
    const { nodeById, clusterByPath } = graph.peek() as Graph;
    return new Set(
      [...keys].map((key) => {
        const [, role = "", id, named] = NAMED_AFTER.exec(key) ?? [];
        const path = pathOfKey(named ?? "") ?? "";
        if (callOf(id ? nodeById.get(Number(id)) : clusterByPath.get(path)) !== from) return key;
        return role + (id ? nodeKey(idIn(to, Number(id))) : clusterKey(pathIn(to, path)));
      }),
    );
  }

  let knownPaths = new Set<string>();
  function go(to: Call, patch: Partial<Settings> = {}): void {
    const from = shownCalls.peek().get(to.loop);
    if (!from || from === to) return;
    batch(() => {
      chosen.value = new Map(chosen.peek()).set(to.loop.key, to.index);
      const [open, expanded] = [folding.open.peek(), settings.expanded.peek()];
      const keys = keysIn(to, open, from);
      const ids = [...new Set(expanded.map((id) => idIn(to, id)))];
      const changes = { ...patch, ...(`${ids}` !== `${expanded}` && { expanded: ids }) };
      if (!areEqual(keys, open)) folding.setOpen(keys, changes);
      else if (Object.keys(changes).length) host.update(changes);
      knownPaths = new Set(settings.open_clusters.peek());
      hold(to.loop);
    });
  }

  /** Goes to the call that holds the target, and leaves the selection as it is. */
  function showCallOf(target: GraphNode | GraphCluster | undefined): void {
    const call = callOf(target);
    if (call) go(call);
  }

  const watch = (follow: () => void) => lifetime.addEventListener("abort", effect(follow));
  // A large graph's verdicts come after its picture. By then the user may have chosen a call.
  watch(function goToTheFault() {
    const call = host.shown.value && callAtFault(host.shown.value);
    if (!call || chosen.peek().has(call.loop.key) || graph.peek()?.error) return;
    const isBusy = settings.selected.peek() !== null || settings.selected_cluster.peek() !== null;
    if (!isBusy) untracked(() => go(call));
  });
  watch(function followWhatPythonOpens() {
    const paths = settings.open_clusters.value;
    const known = graph.value?.clusterByPath;
    if (!known || host.isBehind()) return;
    untracked(() => {
      const added = paths.filter((path) => !knownPaths.has(path));
      knownPaths = new Set(paths);
      const calls = added.flatMap((path) => callOf(known.get(path)) ?? []);
      const staying = new Set(
        calls.filter((call) => shownCalls.value.get(call.loop) === call).map(({ loop }) => loop),
      );
      for (const call of new Map(calls.map((each) => [each.loop, each])).values()) {
        if (!staying.has(call.loop)) go(call);
      }
    });
  });
  watch(function followTheSelection() {
    const { selected, selected_cluster } = settings;
    const node = graph.value?.nodeById.get(selected.value ?? -1);
    const target = node ?? graph.value?.clusterByPath.get(selected_cluster.value ?? "");
    if (isRolled.value && !host.isBehind()) untracked(() => showCallOf(target));
  });

  return {
    isRolled,
    shownCalls,
    showCallOf,
    stepTo(call: Call) {
      const [id, path] = [settings.selected.peek(), settings.selected_cluster.peek()];
      go(call, {
        _focus: null,
        ...(id !== null && { selected: idIn(call, id) }),
        ...(path !== null && { selected_cluster: pathIn(call, path) }),
      });
    },
  };
}
