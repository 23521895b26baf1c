/** "What if": runs the call again with the value, or the slice on show, zeroed, scaled or levelled. */

import type { EditKind, GraphValue, Meaning, Window } from "../../protocol";
import type { Store } from "../../state/store";
import { concreteShape } from "../../text/quantities";
import { Notice } from "../parts/controls";
import { sliceText } from "../tensor/index-text";
import { meaningOfSource } from "../tensor/meaning";
import { colorAxisOf } from "../tensor/room";
import { type Index, lengthOf, whole } from "../tensor/slice";
import type { TensorSource } from "../tensor/sources";
import { viewerStateOf } from "../tensor/viewer-state";
import { durationText, NO_CALL, RunButton } from "./run-button";

interface Props {
  store: Store;
  value: GraphValue;
  /** The tensor whose slice is on show. */
  shown: TensorSource | null;
}

export function EditControls(props: Props) {
  const { store, value } = props;
  const state = viewerStateOf(store);
  const seconds = store.numbers.value?.callSeconds ?? null;
  if (seconds === null) return <Notice>{NO_CALL}</Notice>;

  const shape = concreteShape(value.shape) ?? [];
  const onShow = windowOnShow(props, shape);
  const window = state.editsSlice.value ? onShow : null;
  const factor = Number(state.factor.value || Number.NaN);
  const isFloat = /float|complex/.test(value.dtype ?? "");
  const notFloat = isFloat ? undefined : `${value.dtype} can only be zeroed`;
  const button = (edit: EditKind, text: string, obstacle?: string) => (
    <RunButton
      store={store}
      action={{ action: "edit", row: value.row, edit, factor, window }}
      obstacle={obstacle}
    >
      {text}
    </RunButton>
  );
  return (
    <fieldset class="gw-edit" aria-label="What if">
      <div class="gw-control-row">
        {button("zero", "Zero")}
        {button("mean", "Set to mean", notFloat)}
        {button("scale", "Scale by", Number.isFinite(factor) ? notFloat : "Give a number")}
        <input
          class="gw-input"
          inputMode="decimal"
          aria-label="Factor"
          aria-invalid={!Number.isFinite(factor)}
          value={state.factor.value}
          onInput={(event) => {
            state.factor.value = event.currentTarget.value.trim();
          }}
        />
      </div>
      <div class="gw-control-row">
        <select
          class="gw-input"
          aria-label="What to edit"
          value={window ? "slice" : "whole"}
          onChange={(event) => {
            state.editsSlice.value = event.currentTarget.value === "slice";
          }}
        >
          {onShow && <option value="slice">Value {windowText(onShow, shape)}</option>}
          <option value="whole">The whole value</option>
        </select>
        <span class="gw-muted">The call took {durationText(seconds)}</span>
      </div>
    </fieldset>
  );
}

function windowText(spans: Window, shape: Index): string {
  const axes = spans.flatMap((span, axis) => (lengthOf(span) > 1 ? [axis] : []));
  return sliceText({ spans, axes }, shape);
}

/** Null if that is all of the value, or no part of it. */
function windowOnShow({ store, value, shown }: Props, shape: Index): Window | null {
  const shownShape = concreteShape(shown?.shape ?? null);
  if (!shown || !shownShape) return null;
  const state = viewerStateOf(store);
  const meaning = store.host.meaningOf(value);
  const own = meaningOfSource(shown, meaning);
  const [{ slice }] = state.positionIn(shownShape, shown.part === "attention" ? own : meaning);
  let window: Window | null = `${shownShape}` === `${shape}` ? slice.spans : null;
  if (shown.part === "attention") window = resultOfMaps(slice.spans, shownShape, shape, meaning);
  const colorAxis = state.rgb.value ? colorAxisOf(own, slice) : undefined;
  if (window && colorAxis !== undefined) window = window.with(colorAxis, whole(3));
  return window?.some((span, axis) => lengthOf(span) !== shape[axis]) ? window : null;
}

/** The maps of a fused op are in no tensor. Editing a head's result is what ablates it. */
function resultOfMaps(spans: Window, maps: Index, shape: Index, meaning: Meaning | null) {
  const axes = ["batch", "head", "token"].map((name) => meaning?.names.indexOf(name) ?? -1);
  const isFound = axes.every((axis, at) => maps[at] === 1 || shape[axis] === maps[at]);
  return isFound ? shape.map((size, axis) => spans[axes.indexOf(axis)] ?? whole(size)) : null;
}
