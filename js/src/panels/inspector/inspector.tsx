/** The docked panel about the selected node or cluster. */

import { useLayoutEffect, useRef } from "preact/hooks";
import type { Store } from "../../state/store";
import { ClusterInspector } from "./cluster-inspector";
import { NodeInspector } from "./node-inspector";

export function Inspector({ store }: { store: Store }) {
  const panel = useRef<HTMLElement>(null);
  const [graph, numbers, selection] = [
    store.graph.value,
    store.numbers.value,
    store.selection.value,
  ];
  const subject = selection?.kind === "node" ? selection.node.name : selection?.cluster.path;
  const hadFocus = panel.current?.matches(":focus-within");

  useLayoutEffect(() => {
    panel.current?.scrollTo(0, 0);
  }, [subject]);

  // Following a link removes it, and the keyboard would fall back to the notebook.
  useLayoutEffect(() => {
    const element = panel.current;
    if (hadFocus && !element?.matches(":focus-within")) element?.focus({ preventScroll: true });
  });

  if (!graph || !numbers || !selection) return null;
  return (
    <aside ref={panel} class="gw-inspector" data-inspector aria-label="Inspector" tabIndex={-1}>
      {selection.kind === "node" ? (
        <NodeInspector store={store} graph={graph} numbers={numbers} value={selection.value} />
      ) : (
        <ClusterInspector store={store} graph={graph} cluster={selection.cluster} />
      )}
    </aside>
  );
}
