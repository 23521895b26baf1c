/** Keeps the selection on the same nodes when a step of the history has another structure. */

import { effect, untracked } from "@preact/signals";
import type { Graph, Settings } from "../protocol";
import type { Host } from "./host";

/** Outside a history Python does this, since it knows when `view.graph` is assigned. */
export function followSelection(host: Host): () => void {
  const { selected, expanded, _focus } = host.settings;
  let last:
    | (Pick<Settings, "selected" | "expanded"> & { graph: Graph; focus?: number })
    | undefined;
  return effect(() => {
    const graph = host.shown.value?.graph;
    const now = { selected: selected.value, expanded: expanded.value, focus: _focus.value?.serial };
    if (!graph || host.isBehind()) return;
    const before = last;
    last = { ...now, graph };
    if (!before || graph === before.graph || !host.history.peek().length) return;
    untracked(() => {
      const idByName = new Map(graph.nodes.map((node) => [node.name, node.id]));
      const translate = (id: number | null) => {
        const node = before.graph.nodeById.get(id ?? -1);
        return (node && idByName.get(node.name)) ?? [];
      };
      // Ids that came together with the step are already that step's.
      const isNew = now.selected !== before.selected || (now.focus && now.focus !== before.focus);
      host.update({
        ...(!isNew && { selected: [now.selected].flatMap(translate)[0] ?? null }),
        ...(now.expanded === before.expanded && { expanded: now.expanded.flatMap(translate) }),
      });
    });
  });
}
