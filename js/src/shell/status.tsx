/** What floats over the picture to say what is going on: progress, failures, and modes. */

import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import type { Stage } from "../canvas/stage";
import type { ViewStore } from "../state/view-store";
import { Icon } from "../theme/icon";
import { IconButton } from "./menu";

/** In milliseconds: quicker layouts show no progress. */
const PATIENCE = 400;

function Progress({ store }: { store: ViewStore }) {
  const isSlow = useSignal(false);
  useEffect(() => {
    const timer = setTimeout(() => {
      isSlow.value = true;
    }, PATIENCE);
    return () => clearTimeout(timer);
  }, [isSlow]);
  if (!isSlow.value) return null;
  const progress = store.layouts.progress.value;
  const counts =
    progress && progress.total > 1 ? { value: progress.done, max: progress.total } : {};
  return (
    <div class="gw-toast gw-floating" role="status">
      {store.graph.value ? "Laying out" : "Loading"}
      <progress aria-label="Layout" {...counts} />
      {store.graph.value && (
        <button type="button" class="gw-button" onClick={store.cancelLayout}>
          Cancel
        </button>
      )}
    </div>
  );
}

function Failure({ store, message }: { store: ViewStore; message: string }) {
  return (
    <div class="gw-failure gw-floating" role="alert">
      <strong>
        <Icon name="warning" /> The graph is not drawn
      </strong>
      <p>{message}</p>
      {store.host.failure.value === null && (
        <div>
          <button type="button" class="gw-button" onClick={store.layouts.retry}>
            Try again
          </button>
          <button type="button" class="gw-button" onClick={store.foldAll}>
            Fold all
          </button>
        </div>
      )}
    </div>
  );
}

function Neighbourhood({ store: { neighbourhood, graph } }: { store: ViewStore }) {
  const around = neighbourhood.value;
  const centre = around && graph.value?.nodeById.get(around.nodeId);
  if (!around || !centre) return null;
  const widen = (by: number) => () => {
    neighbourhood.value = { ...around, hops: Math.max(1, around.hops + by) };
  };
  return (
    <div class="gw-toast gw-floating" role="status">
      <span>
        Within {around.hops} {around.hops === 1 ? "step" : "steps"} of <b>{centre.name}</b>
      </span>
      <IconButton icon="minus" label="One step fewer" onClick={widen(-1)} />
      <IconButton icon="plus" label="One step more" onClick={widen(1)} />
      <button
        type="button"
        class="gw-button"
        onClick={() => {
          neighbourhood.value = null;
        }}
      >
        Show all
      </button>
    </div>
  );
}

/** Says that there was a choice, for as long as the cursor stays where the edge led. */
export function EdgeChoice({ stage }: { stage: Stage }) {
  const step = stage.edgeTaken.value;
  if (!step || step.count < 2 || stage.cursor.value !== step.to.key) return null;
  return (
    <div class="gw-toast gw-passing gw-floating" role="status">
      {step.side === "upstream" ? "Input" : "Consumer"} {step.index + 1} of {step.count}. For
      another, press {"{"} or {"}"}
    </div>
  );
}

export function Status({ store }: { store: ViewStore }) {
  const message = store.host.failure.value ?? store.layouts.problem.value;
  if (message !== null) return <Failure store={store} message={message} />;
  return (
    <>
      {!store.layouts.current.value && <Progress store={store} />}
      <Neighbourhood store={store} />
      {store.tree.value?.root.children.length === 0 && (
        <p class="gw-empty">This graph has no nodes.</p>
      )}
    </>
  );
}
