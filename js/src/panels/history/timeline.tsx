/** The slider over the kept steps of a watched run, below its charts. */

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Store } from "../../state/store";
import { counted, grouped } from "../../text/quantities";
import { Icon } from "../../theme/icon";
import { marksOf, shownPosition } from "./series";
import { hasCharts, TrainingCharts } from "./training-charts";

/** In a lower view, the charts wait for a click. */
const ROOM_FOR_CHARTS = 450;

export function Timeline({ store }: { store: Store }) {
  const [chosen, choose] = useState<boolean | null>(null);
  const { history, settings } = store.host;
  const isOffered = hasCharts(history.value);
  const isOpen = chosen ?? settings.height.value >= ROOM_FOR_CHARTS;
  return (
    <>
      {isOffered && isOpen && <TrainingCharts store={store} />}
      <Slider store={store}>
        {isOffered && (
          <button
            type="button"
            class="gw-button"
            aria-pressed={isOpen}
            onClick={() => choose(!isOpen)}
          >
            Charts
          </button>
        )}
      </Slider>
    </>
  );
}

function Slider({ store, children }: { store: Store; children: ComponentChildren }) {
  const { host } = store;
  const history = host.history.value;
  const position = shownPosition(history, store.numbers.value);
  const [current, latest] = [history[position], history.at(-1)];
  if (!current || !latest) return null;
  const following = host.settings.step.value === null;
  const last = history.length - 1;
  const go = (to: number) => history[to] && host.update({ step: history[to].step });
  const fraction = (at: number) => (last === 0 ? 1 : at / last);
  const marks = history.map(({ numbers, graph }) => {
    const { isNonfinite, zeroGrads, grads } = marksOf(numbers, graph);
    if (isNonfinite) return { kind: "nonfinite", text: "NaN or Inf" };
    const text = `Zero gradient in ${grouped(zeroGrads)} of ${counted(grads, "weight")}`;
    return zeroGrads ? { kind: "zero", text } : null;
  });
  const isFirstOfItsKind = (at: number) =>
    at === marks.findIndex((mark) => mark?.kind === marks[at]?.kind);
  const stepper = (label: string, icon: "left" | "right", to: number) => (
    <button
      type="button"
      class="gw-button gw-quiet"
      aria-label={label}
      title={label}
      aria-disabled={!history[to]}
      onClick={() => go(to)}
    >
      <Icon name={icon} />
    </button>
  );

  return (
    <fieldset class="gw-timeline" aria-label="Timeline">
      {stepper("Previous step", "left", position - 1)}
      {stepper("Next step", "right", position + 1)}
      <span
        class="gw-timeline-step"
        data-step={current.step}
        style={{ minWidth: `${2 * grouped(latest.step).length + 7}ch` }}
      >
        Step <b>{grouped(current.step)}</b> <span class="gw-faint">of {grouped(latest.step)}</span>
      </span>
      <div class="gw-timeline-track">
        <input
          type="range"
          class="gw-slider"
          style={{ "--filled": fraction(position) }}
          aria-label="Step"
          aria-valuetext={`Step ${current.step}${marks[position] ? `, has ${marks[position].text}` : ""}`}
          min={0}
          max={last}
          value={position}
          onInput={(event) => go(event.currentTarget.valueAsNumber)}
        />
        {history.map(
          ({ step }, at) =>
            marks[at] && (
              <button
                key={step}
                type="button"
                class="gw-timeline-mark"
                data-mark={marks[at].kind}
                style={{ "--at": fraction(at) }}
                tabIndex={isFirstOfItsKind(at) ? 0 : -1}
                aria-label={`${marks[at].text} at step ${step}`}
                title={`${marks[at].text} at step ${step}`}
                onClick={() => go(at)}
              >
                <span />
              </button>
            ),
        )}
      </div>
      <button
        type="button"
        class="gw-button"
        aria-pressed={following}
        title="Follow the latest step"
        onClick={() => host.update({ step: following ? current.step : null })}
      >
        Latest
      </button>
      {children}
    </fieldset>
  );
}
