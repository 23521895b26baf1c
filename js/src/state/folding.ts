/** Which groups are open: the graph's own clusters live in a trait, the page's own groups here. */

import { batch, computed, type ReadonlySignal, signal } from "@preact/signals";
import { ancestors, clusterKey, type OpenSet, pathOfKey, type Tree } from "../graph";
import type { Host } from "../host/host";
import type { Settings } from "../protocol";
import { areEqual } from "./sets";
import { runsInUse } from "./shape-runs";

export interface Folding {
  open: ReadonlySignal<OpenSet>;
  /** `patch` travels to Python in the same message. */
  setOpen(keys: Iterable<string>, patch?: Partial<Settings>): void;
  unfold(keys: readonly string[]): void;
  toggleGroup(key: string): void;
  /** Until called with null, these are open instead, and Python hears of no change to them. */
  override(keys: Iterable<string> | null): void;
}

export function createFolding(host: Host, tree: ReadonlySignal<Tree | null>): Folding {
  const { open_clusters } = host.settings;
  /** The page's own last choice, which holds until the trait is given another list. */
  const chosen = signal<{ keys: OpenSet; paths: readonly string[] } | null>(null);
  let last: OpenSet = new Set();
  let lastTree: Tree | null = null;

  /** Python knows nothing of the page's own groups, so a cluster that it opens brings them along. */
  function keysOf(paths: readonly string[], shown: Tree | null): Set<string> {
    const keys = new Set([...last].filter((key) => pathOfKey(key) === null));
    for (const key of paths.map(clusterKey)) {
      keys.add(key);
      const item = shown?.byKey.get(key);
      if (!item || (last.has(key) && lastTree?.byKey.has(key))) continue;
      for (const group of ancestors(item)) if (!group.cluster) keys.add(group.key);
    }
    return keys;
  }

  const instead = signal<OpenSet | null>(null);
  const lasting = computed(() => {
    const [own, paths] = [chosen.value, open_clusters.value];
    const next = own?.paths === paths ? own.keys : keysOf(paths, tree.value);
    if (!areEqual(next, last)) last = next;
    lastTree = tree.peek();
    return last;
  });

  const runs = runsInUse(host, tree);
  const open = computed(() => {
    const keys = instead.value ?? lasting.value;
    const missing = [...runs.keys.value].filter((key) => !keys.has(key));
    return missing.length ? new Set([...keys, ...missing]) : keys;
  });

  function setOpen(given: Iterable<string>, patch: Partial<Settings> = {}) {
    const keys = new Set(given);
    choose(
      keys,
      [...keys].map(pathOfKey).filter((path) => path !== null),
      patch,
    );
  }

  function choose(keys: OpenSet, paths: string[], patch: Partial<Settings> = {}) {
    batch(() => {
      if (instead.peek() && !("_opening" in patch)) {
        instead.value = keys;
        host.update(patch);
        return;
      }
      host.update({ ...patch, open_clusters: paths });
      chosen.value = { keys, paths: open_clusters.peek() };
    });
  }

  return {
    open,
    setOpen,
    unfold(keys) {
      const lastingKeys = instead.peek() ?? lasting.peek();
      if (keys.some((key) => !lastingKeys.has(key))) setOpen([...open.peek(), ...keys]);
    },
    toggleGroup(key) {
      // Edits the lists rather than making them anew: 50,000 groups may be open.
      const [keys, path] = [new Set(open.peek()), pathOfKey(key)];
      const paths = open_clusters.peek().filter((other) => other !== path);
      if (!keys.delete(key)) {
        keys.add(key);
        if (path !== null) paths.push(path);
      }
      // A reload must not unfold again what the user has folded since a `focus`.
      choose(keys, paths, { _focus: null, ...runs.release(key) });
    },
    override(keys) {
      instead.value = keys && new Set(keys);
    },
  };
}
