/** Which groups are open: the graph's own clusters live in a trait, the page's own groups here. */

import { batch, computed, effect, type ReadonlySignal, signal } from "@preact/signals";
import { ancestors, clusterKey, type OpenSet, pathOfKey, type Tree } from "../graph";
import type { Host } from "../host/host";
import type { Settings } from "../protocol";

/** A set that keeps its identity while its members stay the same, so that echoes cause no layout. */
export function stableSet<T>(read: () => Iterable<T>): ReadonlySignal<ReadonlySet<T>> {
  let last: ReadonlySet<T> = new Set();
  return computed(() => {
    const next = new Set(read());
    if (next.size !== last.size || [...next].some((member) => !last.has(member))) last = next;
    return last;
  });
}

export interface Folding {
  open: ReadonlySignal<OpenSet>;
  /** `patch` travels to Python in the same message. */
  setOpen(keys: Iterable<string>, patch?: Partial<Settings>): void;
  unfold(keys: readonly string[]): void;
  toggleGroup(key: string): void;
}

export function createFolding(
  host: Host,
  tree: ReadonlySignal<Tree | null>,
  lifetime: AbortSignal,
): Folding {
  const madeUp = signal<readonly string[]>([]);
  const open = stableSet(() => [
    ...host.settings.open_clusters.value.map(clusterKey),
    ...madeUp.value,
  ]);
  let known: OpenSet = new Set();

  // Python knows nothing of the page's own groups, so a cluster that it opens brings them along.
  const stop = effect(() => {
    const keys = host.settings.open_clusters.value.map(clusterKey);
    const items = keys.flatMap((key) => tree.value?.byKey.get(key) ?? []);
    const around = items.filter(({ key }) => !known.has(key)).flatMap(ancestors);
    const needed = around.filter(({ cluster }) => !cluster).map(({ key }) => key);
    known = new Set(items.map(({ key }) => key));
    if (needed.length) madeUp.value = [...new Set([...madeUp.peek(), ...needed])];
  });
  lifetime.addEventListener("abort", stop);

  function setOpen(keys: Iterable<string>, patch: Partial<Settings> = {}) {
    known = new Set(keys);
    const all = [...known];
    batch(() => {
      madeUp.value = all.filter((key) => pathOfKey(key) === null);
      host.update({ ...patch, open_clusters: all.flatMap((key) => pathOfKey(key) ?? []) });
    });
  }
  return {
    open,
    setOpen,
    unfold(keys) {
      if (keys.some((key) => !open.peek().has(key))) setOpen([...open.peek(), ...keys]);
    },
    toggleGroup(key) {
      const keys = new Set(open.peek());
      if (!keys.delete(key)) keys.add(key);
      setOpen(keys);
    },
  };
}
