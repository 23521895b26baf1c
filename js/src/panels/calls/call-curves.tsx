/** How a value and its gradient move over the calls of a loop. */

import { useMemo, useState } from "preact/hooks";
import { elementCount, loopsOf, twinNode } from "../../graph";
import type { Graph, GraphValue, Numbers } from "../../protocol";
import type { Store } from "../../state/store";
import { grouped } from "../../text/quantities";
import { PART_NAMES, PARTS } from "../../text/types";
import { Curve, MeasureMenu, measureName } from "../history/curves";
import { pointOf } from "../history/series";
import { Section } from "../parts/controls";
import { useWidth } from "../parts/use-width";
import { viewerStateOf } from "../tensor/viewer-state";

interface Props {
  store: Store;
  graph: Graph;
  numbers: Numbers;
  value: GraphValue;
}

export function CallCurves(props: Props) {
  return loopsOf(props.graph).callOf(props.value.producer) ? <Curves {...props} /> : null;
}

function Curves({ store, graph, numbers, value }: Props) {
  const [box, width] = useWidth<HTMLDivElement>();
  const [hovered, hover] = useState<number | null>(null);
  const own = loopsOf(graph).callOf(value.producer);
  const calls = own?.loop.calls ?? [];
  const twins = useMemo(
    () => calls.map((call) => own && twinNode(value.producer, own, call)?.outputs[value.index]),
    [value],
  );
  // A norm would grow with a cache's length alone.
  const measure =
    viewerStateOf(store).measure.value ?? (elementCount(value) === 1 ? "mean" : "std");
  const curves = (numbers.progress === null ? PARTS : [])
    .map((part) => ({
      part,
      points: twins.map((twin, index) =>
        pointOf({ step: index + 1, graph, numbers }, twin, part, measure),
      ),
    }))
    .filter(({ points }) => points.some(({ y, nonfinite }) => y !== null || nonfinite));

  function choose(number: number) {
    const [call, twin] = [calls[number - 1], twins[number - 1]];
    if (call && store.isRolled.value) store.stepTo(call);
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
            position={hovered ?? own?.index ?? 0}
            hover={hover}
            choose={choose}
          />
        ))}
        {numbers.progress !== null && <span class="gw-faint">The numbers are on their way.</span>}
        {numbers.progress === null && curves.length === 0 && (
          <span class="gw-faint">
            None of the {grouped(calls.length)} calls has numbers for this value.
          </span>
        )}
      </div>
    </Section>
  );
}
