/** Choosing a slice: by typed index, by axis, by slider, or all heads or channels at once. */

import { useId, useState } from "preact/hooks";
import { parseIndex, sliceText } from "./index-text";
import { Word } from "./label-parts";
import type { Words } from "./labels";
import { type Index, longAxes, type Slice, single, sliceThrough, withSpan } from "./slice";
import type { Tiling } from "./tiling";

interface Props {
  shape: Index;
  slice: Slice;
  cursor: Index;
  words: Words;
  onChange: (slice: Slice, cursor?: Index) => void;
}

export function SliceControls(props: Props & { tilings: readonly Tiling[] }) {
  const { shape, slice, cursor, words, tilings, onChange } = props;
  const unzoomed = sliceThrough(shape, slice.axes, cursor);
  return (
    <div class="gw-slice-controls">
      <div class="gw-control-row">
        <IndexField {...props} />
        {`${unzoomed.spans}` !== `${slice.spans}` && (
          <button type="button" class="gw-button" onClick={() => onChange(unzoomed)}>
            Zoom out
          </button>
        )}
        {tilings.map(({ axes, label }) => {
          const pressed = `${axes}` === `${slice.axes}`;
          return (
            <button
              key={label}
              type="button"
              class="gw-button"
              aria-pressed={pressed}
              onClick={() => onChange(sliceThrough(shape, pressed ? axes.slice(1) : axes, cursor))}
            >
              {label}
            </button>
          );
        })}
      </div>

      {longAxes(shape)
        .filter((axis) => !slice.axes.includes(axis))
        .map((axis) => {
          const [position, last] = [cursor[axis] ?? 0, (shape[axis] ?? 1) - 1];
          const [name, text] = [words.names[axis], words.label(axis, cursor, slice.axes)];
          return (
            <label key={axis} class="gw-axis-slider">
              <span class="gw-muted">{words.nameOf(axis)}</span>
              <input
                type="range"
                class="gw-slider"
                style={{ "--filled": position / last }}
                aria-label={name ? `Axis ${axis}, ${name}` : `Axis ${axis}`}
                aria-valuetext={text ? `${position}, ${text}` : undefined}
                min={0}
                max={last}
                value={position}
                onInput={(event) =>
                  onChange(withSpan(slice, axis, single(event.currentTarget.valueAsNumber)))
                }
              />
              {words.labelled[axis] && (
                <span class="gw-slider-label">
                  <Word text={text} axis={axis} />
                </span>
              )}
              <span style={{ minWidth: `${2 * String(last).length + 1}ch` }}>
                {position}
                <span class="gw-faint">/{last}</span>
              </span>
            </label>
          );
        })}
    </div>
  );
}

function IndexField({ shape, slice, onChange }: Props) {
  const problemId = useId();
  // A draft belongs to the slice that it was typed over, and lapses with it.
  const [typed, setTyped] = useState<{ over: Slice; text: string; problem?: string } | null>(null);
  const draft = typed?.over === slice ? typed : null;

  function apply() {
    if (!draft) return;
    const parsed = parseIndex(draft.text, shape);
    if ("problem" in parsed) setTyped({ ...draft, problem: parsed.problem });
    else onChange(parsed.slice, parsed.element ?? undefined);
  }

  return (
    <>
      <input
        class="gw-input gw-index"
        aria-label="Index"
        title="An index as in NumPy, such as [0, 3, :, :] or [..., -1]"
        aria-invalid={draft?.problem !== undefined}
        aria-describedby={problemId}
        autocomplete="off"
        spellcheck={false}
        value={draft?.text ?? sliceText(slice, shape)}
        onInput={(event) => setTyped({ over: slice, text: event.currentTarget.value })}
        onBlur={() => draft?.problem || apply()}
        onKeyDown={(event) => {
          if (event.key === "Enter") apply();
          if (event.key === "Escape" && draft) {
            event.stopPropagation();
            setTyped(null);
          }
        }}
      />
      {draft?.problem && (
        <span id={problemId} class="gw-index-problem" role="alert">
          {draft.problem}
        </span>
      )}
    </>
  );
}

export function AxisMenus(props: Props) {
  if (longAxes(props.shape).length < 2) return null;
  return (
    <div class="gw-control-row">
      <AxisMenu {...props} label="Rows" place={-2} />
      <AxisMenu {...props} label="Columns" place={-1} />
    </div>
  );
}

function AxisMenu(props: Props & { label: string; place: -1 | -2 }) {
  const { shape, slice, place } = props;
  const current = slice.axes.at(place);

  function choose(axis: number) {
    // Choosing an axis that is already laid out swaps the two.
    const swapped = slice.axes.map((each) => (each === axis ? current : each));
    const spare = longAxes(shape).findLast((each) => each !== axis);
    const padded = swapped.length < 2 ? [undefined, swapped[0]] : swapped;
    const axes = padded.with(place, axis).map((each) => each ?? spare ?? axis);
    props.onChange(sliceThrough(shape, axes, props.cursor));
  }

  return (
    <label class="gw-axis-menu">
      <span class="gw-muted">{props.label}</span>
      <select
        class="gw-input"
        aria-label={props.label}
        value={current ?? ""}
        onChange={(event) => choose(Number(event.currentTarget.value))}
      >
        {current === undefined && <option value="">none</option>}
        {longAxes(shape).map((axis) => (
          <option key={axis} value={axis}>
            {props.words.nameOf(axis)} ({shape[axis]})
          </option>
        ))}
      </select>
    </label>
  );
}
