/** The inspector's part for a value's elements: picks the tensor, and says what can be had of it. */

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { GraphValue, Numbers, TensorPart } from "../../protocol";
import type { Store } from "../../state/store";
import { concreteShape } from "../../text/quantities";
import { PART_NAMES, PARTS, pythonPath } from "../../text/types";
import { isStepWhole } from "../history/series";
import { Notice, Tabs, Toggle } from "../parts/controls";
import { CopyExpression } from "../parts/copy-expression";
import { stateNote } from "../parts/states";
import { EditControls } from "../reruns/edit-controls";
import { Recompute } from "../reruns/run-button";
import { SyncedPreview } from "./preview";
import { isReadable, type Side, type TensorSource } from "./sources";
import { useAttention } from "./use-attention";
import { useReaders } from "./use-readers";
import { Viewer } from "./viewer";
import { viewerStateOf } from "./viewer-state";

const SIDE_NAMES: Record<Side, string> = { a: "A", b: "B", diff: "B − A" };

interface Props {
  store: Store;
  numbers: Numbers;
  value: GraphValue;
  sources: readonly TensorSource[];
}

export function TensorPanel(props: Props) {
  const { store, numbers, value } = props;
  const attention = useAttention(store, numbers, value);
  const sources = [...props.sources, ...(attention?.sources ?? [])];
  const state = viewerStateOf(store);
  const [attempt, setAttempt] = useState(0);
  const readerOf = useReaders(store, numbers, value, attempt);
  const isOffered = (key: TensorPart) => sources.some((each) => each.part === key);
  const wantsMaps =
    attention !== null &&
    state.part.value === "value" &&
    (state.attention.value ?? isOffered("attention"));
  const part =
    [...(wantsMaps ? ["attention" as const] : []), state.part.value].find(isOffered) ??
    sources[0]?.part;
  const ofPart = sources.filter((each) => each.part === part);
  const source =
    ofPart.find(({ side }) => side === state.side.value) ??
    ofPart.find(({ side }) => side === "b") ??
    ofPart[0];
  if (!source) return null;

  const compared = Boolean(numbers.comparison?.rows[value.row]?.partner);
  const { summary } = source;
  const shape = concreteShape(source.shape);
  const whole = isStepWhole(store.host.history.value, numbers);
  const code = source.side === "b" && whole ? pythonPath(value, source.part) : null;
  const connection = store.host.connection.value;
  const problem = readerOf(source).problem.value;
  const canEdit = connection === "kernel" && store.host.history.value.length === 0;
  const isOnShow = isReadable(source) && !problem && (!wantsMaps || source.part === "attention");
  const note = summary && stateNote(summary, store.host);

  const withoutViewer = (notice: ComponentChildren) => (
    <>
      {notice}
      {summary?.state === "dropped" && (
        <Recompute store={store} row={value.row} part={source.part} />
      )}
      {summary?.text != null && <pre class="gw-tensor-text">{summary.text}</pre>}
      <SyncedPreview source={source} />
      {code && summary?.state !== "text" && isReadable(source) && (
        <CopyExpression store={store} path={code} />
      )}
    </>
  );
  const previewed = summary?.preview ? " Showing the synced preview." : "";

  function body() {
    if (wantsMaps && !isOffered("attention")) {
      const isDropped = value.producer.inputs.some(
        ({ row }) => numbers.keeping(row, "value")?.state === "dropped",
      );
      const problem =
        attention.problem && isDropped
          ? "The maps need this op's operands, which were not kept."
          : attention.problem;
      const text = problem ?? "Waiting for the kernel to work out the maps.";
      return (
        <>
          <Notice tone={problem ? "warning" : "neutral"}>{text}</Notice>
          {problem && isDropped && <Recompute store={store} row={value.row} part="attention" />}
        </>
      );
    }
    if (!source || !isReadable(source)) {
      return withoutViewer(note && <Notice tone={note.tone}>{note.detail}</Notice>);
    }
    if (!whole) {
      return withoutViewer(
        <Notice>Earlier steps keep only their statistics and a preview.</Notice>,
      );
    }
    if (shape?.includes(0)) return withoutViewer(<Notice>This tensor is empty.</Notice>);
    if (!shape) return withoutViewer(<Notice>Its shape is symbolic.{previewed}</Notice>);
    if (connection === "closed") {
      return withoutViewer(<Notice tone="warning">The kernel is gone.{previewed}</Notice>);
    }
    if (problem) {
      return withoutViewer(
        <Notice tone="warning">
          {problem}
          {!problem.includes("preview") && previewed}{" "}
          {connection === "exported" &&
            "To embed them, select this node before view.save_html(path), or pass a larger max_bytes to that or to g.save(path)."}
          {connection === "kernel" && (
            <button type="button" class="gw-text-button" onClick={() => setAttempt(attempt + 1)}>
              Try again
            </button>
          )}
        </Notice>,
      );
    }
    const companions = (compared || wantsMaps ? ofPart : props.sources).filter(
      (each) => isReadable(each) && `${each.shape}` === `${shape}`,
    );
    return (
      <Viewer
        key={`${shape}`}
        store={store}
        value={value}
        shape={shape}
        source={source}
        companions={companions}
        readerOf={readerOf}
        code={code}
      />
    );
  }

  return (
    <section class="gw-section gw-tensor" aria-label="Elements">
      <div class="gw-control-row">
        <Tabs
          label="Tensor"
          current={wantsMaps ? "attention" : source.part}
          tabs={[
            ...(attention ? [{ key: "attention" as TensorPart, text: "Attention" }] : []),
            ...PARTS.map((key) => ({ key, text: PART_NAMES[key], disabled: !isOffered(key) })),
          ]}
          onChoose={(key) => {
            state.part.value = key === "grad" ? key : "value";
            if (attention && key !== "grad") state.attention.value = key === "attention";
          }}
        />
        {compared && (
          <Tabs
            label="Run"
            current={source.side}
            tabs={(["a", "b", "diff"] as const).map((key) => ({
              key,
              text: SIDE_NAMES[key],
              disabled: !ofPart.some(({ side }) => side === key),
            }))}
            onChoose={(key) => {
              state.side.value = key;
            }}
          />
        )}
        {canEdit && <Toggle text="What if" choice={state.isEditing} />}
      </div>
      {canEdit && state.isEditing.value && (
        <EditControls store={store} value={value} shown={isOnShow ? source : null} />
      )}
      <div class="gw-stack" role="tabpanel" aria-label={source.label}>
        {body()}
      </div>
    </section>
  );
}
