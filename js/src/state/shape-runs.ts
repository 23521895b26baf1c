/** Which shape ops keep their boxes, although the others are folded into their edges. */

import type { ReadonlySignal } from "@preact/signals";
import { nodeKey, type OpenSet, type Tree } from "../graph";
import type { Host } from "../host/host";
import type { GraphNode, Settings } from "../protocol";
import { computedSet } from "./sets";

/** New numbers change this set, and so cause a layout, only if they blame another shape op. */
export function blamedShapeOps({ shown }: Host): ReadonlySignal<ReadonlySet<GraphNode>> {
  return computedSet(() => {
    if (!shown.value) return [];
    const { graph, numbers } = shown.value;
    const { finding, comparison, diagnosis } = numbers;
    const problems = diagnosis?.problems.map(({ nodeId }) => nodeId) ?? [];
    const ids = [finding?.nodeId, comparison?.firstNodeId, ...problems];
    return ids.flatMap((id) => graph.nodeById.get(id ?? -1) ?? []).filter((node) => node.isShapeOp);
  });
}

function runKeyOf(tree: Tree | null, id: number | null): string | undefined {
  const parent = id === null ? null : tree?.byKey.get(nodeKey(id))?.parent;
  return parent?.role === "shape" ? parent.key : undefined;
}

export interface RunsInUse {
  /** The runs that are held open by a selected or an expanded op. */
  keys: ReadonlySignal<OpenSet>;
  /** The change of settings that lets a run fold. */
  release(key: string): Partial<Settings>;
}

export function runsInUse({ settings }: Host, tree: ReadonlySignal<Tree | null>): RunsInUse {
  const { selected, expanded } = settings;
  const keys = computedSet(() =>
    [selected.value, ...expanded.value].flatMap((id) => runKeyOf(tree.value, id) ?? []),
  );
  return {
    keys,
    release(key) {
      if (!keys.peek().has(key)) return {};
      const isInside = (id: number | null) => runKeyOf(tree.peek(), id) === key;
      return {
        expanded: expanded.peek().filter((id) => !isInside(id)),
        ...(isInside(selected.peek()) && { selected: null, selected_output: 0 }),
      };
    },
  };
}
