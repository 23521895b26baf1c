/** What the colours, borders and tints of this graph mean. A bar, so that it covers no box. */

import { useComputed, useSignal } from "@preact/signals";
import { borderOf } from "../canvas/boxes/attributes";
import { deviceReached } from "../canvas/drawing/edges";
import type { Tree } from "../graph";
import type { Shown } from "../host/host";
import type { ColorLegend } from "../state/color/coloring";
import { WEIGHT_STATES, weightState } from "../state/problems";
import type { ViewStore } from "../state/view-store";
import { Icon } from "../theme/icon";

const MOST_CATEGORIES = 10;
const SIGNS = ["input", "statement", "leaf", "root", "marked", "crosses devices"] as const;

function signsIn({ graph, links }: Tree): string[] {
  const present = new Set<string | undefined>();
  for (const node of graph.nodes) present.add(node.kind).add(borderOf(graph, node));
  if (links.some(deviceReached)) present.add("crosses devices");
  return SIGNS.filter((sign) => present.has(sign));
}

function weightStatesIn({ graph, numbers }: Shown): string[] {
  const present = new Set(graph.values.map((value) => weightState(graph, numbers, value)));
  return WEIGHT_STATES.filter((state) => present.has(state));
}

function Colors({ legend, isAwaited }: { legend: ColorLegend; isAwaited: boolean }) {
  if (legend.kind === "empty") {
    return (
      <p>{isAwaited ? "The statistics have not arrived." : "Nothing in this graph has one."}</p>
    );
  }
  if (legend.kind === "scale") {
    return (
      <>
        <div class="gw-ticks">
          {legend.ticks.map((tick) => (
            <span key={tick}>{tick}</span>
          ))}
          <div
            class="gw-scale"
            style={{ background: `linear-gradient(90deg, ${legend.ramp.join()})` }}
          />
        </div>
        <p>{legend.note.replaceAll("\n", " · ")}</p>
      </>
    );
  }
  const others = legend.entries.length - MOST_CATEGORIES;
  return (
    <ul>
      {legend.entries.slice(0, MOST_CATEGORIES).map(({ name, color }) => (
        <li key={name} title={name}>
          <i style={{ background: color }} />
          {name}
        </li>
      ))}
      {others > 0 && <li>{others} more</li>}
    </ul>
  );
}

export function Legend({ store }: { store: ViewStore }) {
  const chosen = useSignal<boolean | null>(null);
  const signs = useComputed(() => (store.tree.value ? signsIn(store.tree.value) : []));
  const weights = useComputed(() => (store.drawn.value ? weightStatesIn(store.drawn.value) : []));
  const legend = store.coloring.value?.legend;
  const isDefault = store.host.settings.color_by.value === "op";
  // A DOT file's author chose its colours.
  if (isDefault && store.graph.value?.dot) return null;
  // Folded, it shows as much as fits on one line.
  const isOpen = chosen.value ?? !isDefault;
  if (!legend) return <div class="gw-legend" />;
  return (
    <section class="gw-legend" aria-label="Legend" data-open={isOpen || undefined}>
      <button
        type="button"
        aria-expanded={isOpen}
        onClick={() => {
          chosen.value = !isOpen;
        }}
      >
        {legend.title}
        <Icon name={isOpen ? "down" : "up"} size={12} />
      </button>
      <Colors isAwaited={store.numbers.value?.progress != null} legend={legend} />
      {(isDefault || chosen.value) && (
        <ul class="gw-signs">
          {[...signs.value, ...weights.value].map((sign) => (
            <li key={sign}>
              <i data-sign={sign} />
              {sign}
            </li>
          ))}
          {store.selection.value &&
            ["feeds it", "reads it"].map((sign) => (
              <li key={sign}>
                <i data-sign={sign} />
                {sign}
              </li>
            ))}
        </ul>
      )}
    </section>
  );
}
