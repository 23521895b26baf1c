/** How a value and its gradient move over the calls of a loop. */

import { useMemo, useRef, useState } from "preact/hooks";
import { type Call, elementCount, loopsOf, twinNode } from "../../graph";
import { at } from "../../graph/collections";
import type { Graph, GraphValue, Numbers, Part } from "../../protocol";
import type { Store } from "../../state/store";
import { grouped } from "../../text/quantities";
import { PART_NAMES, PARTS } from "../../text/types";
import { Curve, MeasureMenu, measureName } from "../history/curves";
import { pointOf } from "../history/series";
import { Section } from "../parts/controls";
import { useSteps } from "../parts/use-steps";
import { useWidth } from "../parts/use-width";
import { viewerStateOf } from "../tensor/viewer-state";
import { tellingPoints } from "./thinning";

interface Props {
  store: Store;
  graph: Graph;
  numbers: Numbers;
  value: GraphValue;
}

export function CallCurves(props: Props) {
  const own = loopsOf(props.graph).callOf(props.value.producer);
  return own ? <Curves {...props} own={own} /> : null;
}

function twinOf(graph: Graph, value: GraphValue, call: Call): GraphValue | undefined {
  const own = loopsOf(graph).callOf(value.producer);
  if (own?.loop !== call.loop) return undefined;
  return twinNode(value.producer, own, call)?.outputs[value.index];
}

function Curves({ store, graph, numbers, value, own }: Props & { own: Call }) {
  const [box, width] = useWidth<HTMLDivElement>();
  const [hovered, hover] = useState<number | null>(null);
  const { calls } = own.loop;
  // A norm would grow with a cache's length alone.
  const measure =
    viewerStateOf(store).measure.value ?? (elementCount(value) === 1 ? "mean" : "std");
  const pointAt = (call: Call, part: Part) =>
    pointOf({ step: call.index + 1, graph, numbers }, twinOf(graph, value, call), part, measure);

  // A step selects a twin, whose curve is the same.
  const first = useRef(value);
  if (twinOf(graph, first.current, own) !== value) first.current = value;
  const telling = useSteps(
    function* () {
      if (numbers.progress !== null) return null;
      const [values, grads] = [
        yield* tellingPoints(calls, (call) => pointAt(call, "value")),
        yield* tellingPoints(calls, (call) => pointAt(call, "grad")),
      ];
      return [...values, ...grads];
    },
    [first.current, numbers, measure],
  );
  const drawn = useMemo(
    () => (telling ? [...new Set([...telling, own.index])].sort((a, b) => a - b) : []),
    [telling, own],
  );
  const curves = useMemo(
    () =>
      PARTS.map((part) => ({
        part,
        points: drawn.map((index) => pointAt(at(calls, index), part)),
      })).filter(({ points }) => points.some(({ y, nonfinite }) => y !== null || nonfinite)),
    [drawn, value],
  );

  function choose(number: number) {
    const call = at(calls, number - 1);
    const twin = twinOf(graph, value, call);
    if (store.isRolled.value) store.stepTo(call);
    else if (twin) store.focus(twin.producer, twin.index);
  }
  return (
    <Section title="Over calls" aside={<MeasureMenu store={store} measure={measure} />}>
      <div ref={box} class="gw-curves">
        {curves.map(({ part, points }) => (
          <Curve
            key={part}
            name={part}
            title={`${PART_NAMES[part]} ${measureName(measure)}`}
            unit="call"
            points={points}
            width={width}
            position={hovered ?? drawn.indexOf(own.index)}
            hover={hover}
            choose={choose}
          />
        ))}
        {!telling && <span class="gw-faint">The numbers are on their way.</span>}
        {telling && curves.length === 0 && (
          <span class="gw-faint">
            None of the {grouped(calls.length)} calls has numbers for this value.
          </span>
        )}
      </div>
    </Section>
  );
}
