/** The slider over the calls of a loop that is drawn once, and the way to unroll it. */

import { useState } from "preact/hooks";
import { type Call, type Loop, loopsOf } from "../../graph";
import { oncePer } from "../../graph/memo";
import type { Graph, Numbers } from "../../protocol";
import type { Store } from "../../state/store";
import { grouped } from "../../text/quantities";
import { Icon } from "../../theme/icon";
import { useSteps } from "../parts/use-steps";
import { MARKS, marksOf } from "./marks";

/** Loops that would read the same are numbered. */
const namesOf = oncePer((loops: readonly Loop[]): string[] => {
  const seen = new Map<string, number>();
  return loops.map(({ parent, label, calls }) => {
    const name = `${parent ? `${parent.path}: ` : ""}${label} × ${grouped(calls.length)}`;
    const count = (seen.get(name) ?? 0) + 1;
    seen.set(name, count);
    return count > 1 ? `${name} (${count})` : name;
  });
});

export function CallStepper({ store }: { store: Store }) {
  const [picked, pick] = useState<string | null>(null);
  const [graph, numbers, selection] = [
    store.graph.value,
    store.numbers.value,
    store.selection.value,
  ];
  if (!graph || !numbers || store.neighbourhood.value) return null;
  const { all, callOf } = loopsOf(graph);
  const selected =
    selection && callOf(selection.kind === "node" ? selection.node : selection.cluster);
  const loop = all.find(({ key }) => key === picked) ?? selected?.loop ?? all[0];
  if (!loop) return null;
  const names = namesOf(all);
  const call = store.shownCalls.value.get(loop);
  return (
    <fieldset class="gw-timeline gw-calls" aria-label="Calls">
      {all.length > 1 ? (
        <select
          class="gw-input"
          aria-label="Loop"
          value={loop.key}
          onChange={(event) => pick(event.currentTarget.value)}
        >
          {all.map((each, at) => (
            <option key={each.key} value={each.key}>
              {names[at]}
            </option>
          ))}
        </select>
      ) : (
        <b class="gw-one-line">
          {call ? loop.label : `${loop.label} × ${grouped(loop.calls.length)}`}
        </b>
      )}
      {call && <Slider store={store} graph={graph} numbers={numbers} call={call} />}
      <button
        type="button"
        class="gw-button gw-push"
        title="Draw every call, as it ran"
        aria-pressed={!call}
        onClick={() => store.setRolled(!call)}
      >
        Unroll
      </button>
    </fieldset>
  );
}

function Slider(props: { store: Store; graph: Graph; numbers: Numbers; call: Call }) {
  const { store, graph, numbers, call } = props;
  const { loop } = call;
  const { calls } = loop;
  const hits = store.hits.value;
  const marks = useSteps(() => marksOf(loop, graph, numbers, hits), [loop, numbers, hits]);
  const last = calls.length - 1;
  const go = (index: number) => calls[index] && store.stepTo(calls[index]);
  const stepper = (label: string, icon: "left" | "right", to: number) => (
    <button
      type="button"
      class="gw-button gw-quiet"
      aria-label={label}
      title={label}
      aria-disabled={!calls[to]}
      onClick={() => go(to)}
    >
      <Icon name={icon} />
    </button>
  );
  return (
    <>
      {stepper("Previous call", "left", call.index - 1)}
      {stepper("Next call", "right", call.index + 1)}
      <span
        class="gw-timeline-step"
        data-call={call.index + 1}
        style={{ minWidth: `${2 * grouped(calls.length).length + 7}ch` }}
      >
        Call <b>{grouped(call.index + 1)}</b>{" "}
        <span class="gw-faint">of {grouped(calls.length)}</span>
      </span>
      <div class="gw-timeline-track">
        <input
          type="range"
          class="gw-slider"
          style={{ "--filled": call.index / last }}
          aria-label="Call"
          min={1}
          max={calls.length}
          value={call.index + 1}
          onInput={(event) => go(event.currentTarget.valueAsNumber - 1)}
        />
        {marks?.map(({ call: marked, mark, isFirst }) => {
          const text = `${MARKS[mark]} in call ${grouped(marked.index + 1)}`;
          return (
            <button
              key={marked.index}
              type="button"
              class="gw-timeline-mark"
              data-mark={mark}
              style={{ "--at": marked.index / last }}
              tabIndex={isFirst ? 0 : -1}
              aria-label={text}
              title={text}
              onClick={() => store.stepTo(marked)}
            >
              <span />
            </button>
          );
        })}
      </div>
    </>
  );
}
