/** The selection and the expanded nodes, read from and written to their traits. */

import { computed } from "@preact/signals";
import { isCluster } from "../protocol";
import { computedSet } from "./sets";
import type { Selection, Store } from "./store";

export function createSelection({
  host,
  graph,
}: Pick<Store, "host" | "graph">): Pick<
  Store,
  "selection" | "select" | "expanded" | "toggleExpanded"
> {
  const { selected, selected_output, selected_cluster } = host.settings;
  const expanded = computedSet(() => host.settings.expanded.value);
  return {
    selection: computed((): Selection | null => {
      const node = selected.value === null ? null : graph.value?.nodeById.get(selected.value);
      const value = node?.outputs[selected_output.value] ?? node?.outputs[0];
      if (node && value) return { kind: "node", node, value };
      const path = selected_cluster.value;
      const cluster = path === null ? null : graph.value?.clusterByPath.get(path);
      return cluster ? { kind: "cluster", cluster } : null;
    }),
    select(target, output = 0) {
      host.update({
        selected: target && !isCluster(target) ? target.id : null,
        selected_output: output,
        selected_cluster: target && isCluster(target) ? target.path : null,
      });
    },
    expanded,
    toggleExpanded({ id }) {
      const ids = new Set(expanded.peek());
      if (!ids.delete(id)) ids.add(id);
      host.update({ expanded: [...ids] });
    },
  };
}
