/** The slider over the calls of a loop that is drawn once, and the way to unroll it. */

import { useMemo, useState } from "preact/hooks";
import { type Call, type Loop, loopsOf } from "../../graph";
import type { Graph, GraphCluster, GraphNode, Numbers } from "../../protocol";
import { faultFinder } from "../../state/faults";
import type { Store } from "../../state/store";
import { grouped } from "../../text/quantities";
import { Icon } from "../../theme/icon";

const MARKS = { hit: "A hit", problem: "A problem", nonfinite: "NaN or Inf" } as const;
type Mark = keyof typeof MARKS;
/** More would only cover each other. */
const MOST_MARKS = 200;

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
  const call = store.shownCalls.value.get(loop);
  const nameOf = ({ parent, label }: Loop) => (parent ? `${parent.path}: ${label}` : label);
  return (
    <fieldset class="gw-timeline gw-calls" aria-label="Calls">
      {all.length > 1 ? (
        <select
          class="gw-input"
          aria-label="Loop"
          value={loop.key}
          onChange={(event) => pick(event.currentTarget.value)}
        >
          {all.map((each) => (
            <option key={each.key} value={each.key}>
              {nameOf(each)} × {grouped(each.calls.length)}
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
  const { calls } = call.loop;
  const hits = store.hits.value;
  const faults = useMemo(() => faultMarks(graph, numbers), [graph, numbers]);
  const marks = useMemo(() => {
    const { callOf } = loopsOf(graph);
    const found = new Map<Call | undefined, Mark>([...hits].map((hit) => [callOf(hit), "hit"]));
    return new Map([...found, ...faults]);
  }, [hits, faults]);
  const marked = calls.filter((each) => marks.has(each));
  const every = Math.ceil(marked.length / MOST_MARKS);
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
        {marked.map((each, at) => {
          const mark = marks.get(each) as Mark;
          const text = `${MARKS[mark]} in call ${each.index + 1}`;
          const isFirst = marks.get(marked[at - 1]) !== mark;
          return (
            (isFirst || at % every === 0) && (
              <button
                key={each.index}
                type="button"
                class="gw-timeline-mark"
                data-mark={mark}
                style={{ "--at": each.index / last }}
                tabIndex={isFirst ? 0 : -1}
                aria-label={text}
                title={text}
                onClick={() => store.stepTo(each)}
              >
                <span />
              </button>
            )
          );
        })}
      </div>
    </>
  );
}

/** The picture shows one call, so the slider says which others are not sound. */
function faultMarks(graph: Graph, numbers: Numbers): Map<Call | undefined, Mark> {
  const { callOf } = loopsOf(graph);
  const marks = new Map<Call | undefined, Mark>();
  const put = (part: GraphNode | GraphCluster | undefined, mark: Mark) =>
    part && marks.set(callOf(part), mark);
  const problems = numbers.diagnosis?.problems.filter(({ severity }) => severity !== "note") ?? [];
  for (const { nodeId } of problems) put(graph.nodeById.get(nodeId ?? -1), "problem");
  put(graph.error?.node, "problem");
  // An infinity that reaches no result, as a mask's, raises no alarm.
  const find = numbers.finding || numbers.hasNaN ? faultFinder(graph, numbers) : null;
  if (find) for (const node of graph.nodes) if (find([node])) put(node, "nonfinite");
  return marks;
}
