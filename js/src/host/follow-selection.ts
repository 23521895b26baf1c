/** Keeps the selection on the same nodes when a step of the history has another structure. */

import { effect, untracked } from "@preact/signals";
import type { Graph } from "../protocol";
import type { Host } from "./host";

/** Outside a history Python does this, since it knows when `view.graph` is assigned. */
export function followSelection(host: Host): () => void {
  let previous: Graph | undefined;
  return effect(() => {
    const graph = host.shown.value?.graph;
    const before = previous;
    previous = graph;
    if (!graph || !before || graph === before || !host.history.peek().length) return;
    untracked(() => {
      const idByName = new Map(graph.nodes.map((node) => [node.name, node.id]));
      const translate = (id: number) => {
        const node = before.nodeById.get(id);
        return (node && idByName.get(node.name)) ?? [];
      };
      const selected = host.settings.selected.value;
      host.update({
        selected: selected === null ? null : ([selected].flatMap(translate)[0] ?? null),
        expanded: host.settings.expanded.value.flatMap(translate),
      });
    });
  });
}
