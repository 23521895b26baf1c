/** All layers over the steps, as a heatmap. A click selects that layer and step. */

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { OFF_SCALE, RAMPS, sample } from "../../state/color/palettes";
import { targetOf } from "../../state/emphasis";
import type { Store, Theme } from "../../state/store";
import { roundedFloat } from "../../text/digits";
import { grouped, percent } from "../../text/quantities";
import { formatLevel } from "../../text/short";
import { Tabs } from "../parts/controls";
import { type Cell, type LayerMeasure, type LayerTable, layersOf, layerTable } from "./layers";
import { hasScaledGradients } from "./losses";
import { shownPosition } from "./series";

const MEASURES = [
  { key: "grad", text: "Gradient norm", none: "No weight has a gradient." },
  { key: "update", text: "Update ratio", none: "No update of a weight was measured." },
  { key: "zeros", text: "Share of zeros", none: "No layer's result has numbers." },
] as const;
const MOST_NAMES = 7;
const MOVES: Record<string, readonly [columns: number, rows: number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

interface Place {
  column: number;
  row: number;
}

const within = (at: number, count: number) => Math.max(0, Math.min(count - 1, Math.floor(at)));

function scaleOf({ cells }: LayerTable, measure: LayerMeasure, theme: Theme) {
  const isShare = measure === "zeros";
  const ramp = RAMPS[isShare ? "alarm" : "magnitude"][theme];
  let [low, high] = [Infinity, 0];
  for (const cell of cells.flat()) {
    if (typeof cell === "number" && cell > 0)
      [low, high] = [Math.min(low, cell), Math.max(high, cell)];
  }
  // Less than a decade would paint noise in the colours of a fault.
  [low, high] = high ? [Math.min(low, high / 10), high] : [0.1, 1];
  return {
    ramp,
    ends: isShare ? ["0%", "100%"] : [low, high].map(formatLevel),
    color(cell: NonNullable<Cell>): string {
      if (typeof cell === "string") return OFF_SCALE.flawed;
      if (isShare) return sample(ramp, cell);
      return cell ? sample(ramp, Math.log(cell / low) / Math.log(high / low)) : OFF_SCALE.zero;
    },
  };
}

function cellText(cell: Cell, measure: LayerMeasure): string {
  if (typeof cell !== "number") return cell ?? "–";
  return measure === "zeros" ? percent(cell, 1) : roundedFloat(cell, 3);
}

export function LayerChart({ store }: { store: Store }) {
  const [measure, setMeasure] = useState<LayerMeasure>("grad");
  const [hovered, hover] = useState<Place | null>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const [history, theme] = [store.host.history.value, store.theme.value];
  const table = useMemo(() => layerTable(history, measure), [history, measure]);
  const scale = useMemo(() => scaleOf(table, measure, theme), [table, theme]);
  const { names, cells } = table;
  const { text: title, none } = MEASURES.find(({ key }) => key === measure) ?? MEASURES[0];

  useLayoutEffect(() => {
    const pen = canvas.current?.getContext("2d");
    if (!pen) return;
    pen.clearRect(0, 0, cells.length, names.length);
    for (const [column, levels] of cells.entries()) {
      for (const [row, cell] of levels.entries()) {
        if (cell === null) continue;
        pen.fillStyle = scale.color(cell);
        pen.fillRect(column, row, 1, 1);
      }
    }
  }, [scale]);

  const [graph, selection] = [store.graph.value, store.selection.value];
  const selected =
    graph &&
    selection &&
    layersOf(graph, measure).find(({ target }) => target === targetOf(selection));
  const current: Place = {
    column: shownPosition(history, store.numbers.value),
    row: selected ? names.indexOf(selected.name) : -1,
  };

  function choose({ column, row }: Place) {
    const kept = history[column];
    if (!kept) return;
    const layer = layersOf(kept.graph, measure).find(({ name }) => name === names[row]);
    // The step first: it may have another structure, to which the selection must refer.
    store.host.update({ step: kept.step });
    if (layer) store.focus(layer.target);
  }

  function placeOf({ clientX, clientY, currentTarget }: MouseEvent): Place {
    const { left, top, width, height } = (currentTarget as Element).getBoundingClientRect();
    return {
      column: within(((clientX - left) / width) * cells.length, cells.length),
      row: within(((clientY - top) / height) * names.length, names.length),
    };
  }

  function onKeyDown(event: KeyboardEvent) {
    const move = MOVES[event.key];
    if (!move) return;
    event.preventDefault();
    hover(null);
    choose({
      column: within(current.column + move[0], cells.length),
      row: within(current.row + move[1], names.length),
    });
  }

  const { column, row } = hovered ?? current;
  const stride = Math.max(1, (names.length - 1) / (MOST_NAMES - 1));
  const named = names
    .slice(0, MOST_NAMES)
    .map((_, at) => Math.round(at * stride))
    .map((at) => ({ name: names[at], share: (at + 0.5) / names.length }));
  const isScaled = measure === "grad" && history.some(hasScaledGradients);
  return (
    <section class="gw-layers" aria-label="Layers over steps">
      <div class="gw-layers-head">
        <Tabs label="Measure" tabs={MEASURES} current={measure} onChoose={setMeasure} />
        {names[row] !== undefined && (
          <output data-layer-readout>
            <span class="gw-one-line">{names[row]}</span>
            <span class="gw-faint">step {grouped(history[column]?.step ?? 0)}</span>
            <b>{cellText(cells[column]?.[row] ?? null, measure)}</b>
          </output>
        )}
      </div>
      {names.length === 0 ? (
        <span class="gw-faint">{none}</span>
      ) : (
        <>
          <div class="gw-layers-body">
            <div style={{ "--rows": names.length, "--columns": cells.length }}>
              <div class="gw-layer-names">
                {named.map(({ name, share }) => (
                  <span key={name} title={name} style={{ "--at": share }}>
                    <bdi>{name}</bdi>
                  </span>
                ))}
              </div>
              <div class="gw-layer-cells">
                <canvas
                  ref={canvas}
                  width={cells.length}
                  height={names.length}
                  tabIndex={0}
                  aria-label={`${title} of each layer. Arrow keys choose a layer and a step.`}
                  onPointerMove={(event) => hover(placeOf(event))}
                  onPointerLeave={() => hover(null)}
                  onClick={(event) => choose(placeOf(event))}
                  onKeyDown={onKeyDown}
                />
                <i data-cursor="step" style={{ "--at": current.column }} />
                {current.row >= 0 && <i data-cursor="layer" style={{ "--at": current.row }} />}
              </div>
            </div>
          </div>
          <div class="gw-scale-ends">
            <span>step {grouped(history[0]?.step ?? 0)}</span>
            <span class="gw-layers-key" title="Magenta: NaN or Inf. Grey: exactly zero.">
              {scale.ends[0]}
              <i style={{ background: `linear-gradient(90deg, ${scale.ramp.join()})` }} />
              {scale.ends[1]}
              {measure !== "zeros" && <span class="gw-faint">log</span>}
              {isScaled && <span>× the loss scale</span>}
            </span>
            <span>{grouped(history.at(-1)?.step ?? 0)}</span>
          </div>
        </>
      )}
    </section>
  );
}
