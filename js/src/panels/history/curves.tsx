/** How a value and its gradient have moved over a watched run. */

import { useState } from "preact/hooks";
import { elementCount } from "../../graph";
import type { HistoryStep } from "../../host/host";
import type { GraphValue } from "../../protocol";
import type { Store } from "../../state/store";
import { exactFloat, roundedFloat } from "../../text/digits";
import { grouped, MOMENTS } from "../../text/quantities";
import { PART_NAMES, PARTS } from "../../text/types";
import { Section } from "../parts/controls";
import { useWidth } from "../parts/use-width";
import { viewerStateOf } from "../tensor/viewer-state";
import {
  axisOf,
  type Measure,
  type Point,
  pathOf,
  shownPosition,
  statisticSeries,
  updateSeries,
} from "./series";

const MEASURES: readonly Measure[] = [...MOMENTS, "zeros"];
const HEIGHT = 52;
const MARGIN = 5;
const GUTTER = 54;

export const measureName = (measure: Measure) => (measure === "zeros" ? "share of zeros" : measure);

export function Curves({ store, value }: { store: Store; value: GraphValue }) {
  const [box, width] = useWidth<HTMLDivElement>();
  const [hovered, hover] = useState<number | null>(null);
  const history = store.host.history.value;
  const choice = viewerStateOf(store).measure;
  // The norm of a scalar, such as the loss, would hide its sign.
  const measure = choice.value ?? (elementCount(value) === 1 ? "mean" : "norm");
  const position = hovered ?? shownPosition(history, store.numbers.value);
  const curves = [
    ...PARTS.map((part) => ({
      key: part,
      title: `${PART_NAMES[part]} ${measureName(measure)}`,
      points: statisticSeries(history, value, part, measure),
    })),
    { key: "update", title: "Update-to-weight ratio", points: updateSeries(history, value) },
  ].filter(({ points }) => points.some(({ y, nonfinite }) => y !== null || nonfinite));

  return (
    <Section title="Over steps" aside={<MeasureMenu store={store} measure={measure} />}>
      <div ref={box} class="gw-curves">
        {curves.map(({ key, title, points }) => (
          <Curve
            key={key}
            name={key}
            title={title}
            points={points}
            width={width}
            position={position}
            hover={hover}
            choose={(step) => store.host.update({ step })}
          />
        ))}
        {curves.length === 0 ? (
          <span class="gw-faint">No step has numbers for this value.</span>
        ) : (
          <StepRange history={history} />
        )}
      </div>
    </Section>
  );
}

export function MeasureMenu({ store, measure }: { store: Store; measure: Measure }) {
  return (
    <select
      class="gw-input"
      aria-label="Statistic"
      value={measure}
      onChange={(event) => {
        viewerStateOf(store).measure.value = event.currentTarget.value as Measure;
      }}
    >
      {MEASURES.map((each) => (
        <option key={each} value={each}>
          {measureName(each)}
        </option>
      ))}
    </select>
  );
}

export function StepRange({ history }: { history: readonly HistoryStep[] }) {
  return (
    <div class="gw-scale-ends" style={{ paddingLeft: GUTTER }}>
      <span>step {grouped(history[0]?.step ?? 0)}</span>
      <span>{grouped(history.at(-1)?.step ?? 0)}</span>
    </div>
  );
}

export function Curve(props: {
  name: string;
  title: string;
  /** What the points are numbered by. */
  unit?: string;
  points: readonly Point[];
  width: number;
  height?: number;
  position: number;
  hover: (position: number | null) => void;
  choose: (step: number) => void;
}) {
  const { points, width, height = HEIGHT, title, unit = "step" } = props;
  const axis = axisOf(points);
  const [first, last] = [points[0]?.step ?? 0, points.at(-1)?.step ?? 0];
  const xOf = (step: number) =>
    GUTTER + (last === first ? 1 : (step - first) / (last - first)) * (width - GUTTER - MARGIN);
  const yOf = (y: number) => height - MARGIN - (axis?.fraction(y) ?? 0) * (height - 2 * MARGIN);
  const current = points[props.position];

  function nearest(event: PointerEvent): number {
    const x = event.clientX - (event.currentTarget as Element).getBoundingClientRect().left;
    const distances = points.map(({ step }) => Math.abs(xOf(step) - x));
    return distances.indexOf(Math.min(...distances));
  }

  return (
    <figure class="gw-curve" data-curve={props.name}>
      <figcaption>
        <span>
          {title} {axis?.log && <span class="gw-faint">log scale</span>}
        </span>
        {current && (
          <span>
            <span class="gw-faint">
              {unit} {grouped(current.step)}{" "}
            </span>
            <b title={current.y === null ? undefined : exactFloat(current.y)}>
              {current.y === null ? !current.nonfinite && "–" : roundedFloat(current.y)}
            </b>
            {current.nonfinite && (
              <b class="gw-curve-flaw">
                {current.y !== null && " without "}
                {current.nonfinite}
              </b>
            )}
            {current.isZero && <b> (all zero)</b>}
          </span>
        )}
      </figcaption>
      <svg
        width={width}
        height={height}
        role="img"
        aria-label={`${title}, from ${unit} ${first} to ${unit} ${last}`}
        onPointerMove={(event) => props.hover(nearest(event))}
        onPointerLeave={() => props.hover(null)}
        onPointerDown={(event) => props.choose(points[nearest(event)]?.step ?? last)}
      >
        {axis &&
          [...new Set([axis.low, axis.high])].map((y) => (
            <g key={y} transform={`translate(0 ${yOf(y)})`}>
              <line class="gw-curve-rule" x1={GUTTER} x2={width} />
              <text x={GUTTER - 6}>{roundedFloat(y, 3)}</text>
            </g>
          ))}
        {points
          .filter(({ nonfinite }) => nonfinite)
          .map(({ step }) => (
            <line key={step} class="gw-curve-nan" x1={xOf(step)} x2={xOf(step)} y2={height} />
          ))}
        <path d={pathOf(points, (step, y) => `${xOf(step).toFixed(1)} ${yOf(y).toFixed(1)}`)} />
        {points
          .filter(({ isZero }) => isZero)
          .map(({ step, y }) => (
            <circle key={step} class="gw-curve-zero" cx={xOf(step)} cy={yOf(y ?? 0)} r={3.5} />
          ))}
        {current && (
          <g transform={`translate(${xOf(current.step)} 0)`}>
            <line class="gw-curve-cursor" y2={height} />
            {current.y !== null && <circle cy={yOf(current.y)} r={3} />}
          </g>
        )}
      </svg>
    </figure>
  );
}
