/** The only way in which the page runs the user's code: a click on one of these. */

import type { ComponentChildren } from "preact";
import type { RunAction, TensorPart } from "../../protocol";
import type { Store } from "../../state/store";

export const NO_CALL =
  "This graph has no call to run again: only one straight from trace has, or an ONNX model loaded with inputs=.";

export function durationText(seconds: number): string {
  if (seconds < 0.9995) return `${Math.max(1, Math.round(1000 * seconds))} ms`;
  return seconds < 120
    ? `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`
    : `${Math.round(seconds / 60)} min`;
}

export function RunButton(props: {
  store: Store;
  action: RunAction;
  /** Why it cannot be used. */
  obstacle?: string | undefined;
  children: ComponentChildren;
}) {
  const { runs, connection } = props.store.host;
  if (!runs || connection.value !== "kernel") return null;
  const state = runs.status.value?.state;
  const isOff = state === "waiting" || state === "running" || props.obstacle !== undefined;
  return (
    <button
      type="button"
      class="gw-button"
      aria-disabled={isOff}
      title={props.obstacle}
      onClick={() => isOff || runs.start(props.action)}
    >
      {props.children}
    </button>
  );
}

/** The way to numbers that were not kept. */
export function Recompute(props: { store: Store; row: number; part: TensorPart }) {
  const { store, row, part } = props;
  const seconds = store.numbers.value?.callSeconds ?? null;
  if (seconds === null || store.host.connection.value !== "kernel") {
    return (
      <p class="gw-muted">
        {store.host.connection.value === "kernel" && NO_CALL} To keep it next time, name it in keep=
        of trace, record or watch.
      </p>
    );
  }
  return (
    <div class="gw-control-row">
      <RunButton store={store} action={{ action: "recompute", row, part }}>
        Recompute
      </RunButton>
      <span class="gw-muted">Runs the call again. It took {durationText(seconds)}.</span>
    </div>
  );
}
