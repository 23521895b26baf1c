/** What the colours, borders and tints of this graph mean. A bar, so that it covers no box. */

import { useComputed, useSignal } from "@preact/signals";
import { borderOf } from "../canvas/boxes/attributes";
import { deviceReached } from "../canvas/drawing/edges";
import type { Tree } from "../graph";
import { oncePer, oncePerInSteps } from "../graph/memo";
import type { Shown } from "../host/host";
import { ProfileButton, useSteps } from "../panels";
import { each, type Graph } from "../protocol";
import type { ColorLegend } from "../state/color/coloring";
import { WEIGHT_STATES, weightState } from "../state/problems";
import type { ViewStore } from "../state/view-store";
import { Icon } from "../theme/icon";

const MOST_CATEGORIES = { bar: 10, figure: 40 };
const SIGNS = [
  "input",
  "statement",
  "leaf",
  "root",
  "marked",
  "shape ops",
  "crosses devices",
  "to the next call",
  "another call",
] as const;

const signsIn = oncePerInSteps(function* ({ graph, groups, links, ofNode }: Tree) {
  const present = new Set<string | undefined>();
  yield* each(ofNode.keys(), (node) => present.add(node.kind).add(borderOf(graph, node)));
  if (groups.some(({ role }) => role === "shape")) present.add("shape ops");
  yield* each(links, (link) => {
    if (link.kind === "back") present.add("to the next call");
    if (link.kind === "other call") present.add("another call");
    if (deviceReached(link)) present.add("crosses devices");
  });
  return SIGNS.filter((sign) => present.has(sign));
});

const weightsOf = oncePer(({ values }: Graph) =>
  values.filter(({ producer }) => producer.kind === "parameter"),
);

function weightStatesIn({ graph, numbers }: Shown): string[] {
  const present = new Set(weightsOf(graph).map((value) => weightState(graph, numbers, value)));
  return WEIGHT_STATES.filter((state) => present.has(state));
}

function Colors(props: { legend: ColorLegend; most: number; isAwaited?: boolean }) {
  const { legend, most, isAwaited } = props;
  const none = isAwaited ? "The statistics have not arrived." : "Nothing in this graph has one.";
  if (legend.kind === "empty") return <p>{legend.reason ?? none}</p>;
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
  const others = legend.entries.length - most;
  return (
    <ul>
      {legend.entries.slice(0, most).map(({ name, color }) => (
        <li key={name} title={name}>
          <i style={{ background: color }} />
          {name}
        </li>
      ))}
      {others > 0 && <li>{others} more</li>}
    </ul>
  );
}

function Signs({ store, signs }: { store: ViewStore; signs: readonly string[] }) {
  const weights = useComputed(() => (store.drawn.value ? weightStatesIn(store.drawn.value) : []));
  const edges = store.selection.value ? ["feeds it", "reads it"] : [];
  return (
    <ul class="gw-signs">
      {[...signs, ...weights.value, ...edges].map((sign) => (
        <li key={sign}>
          <i data-sign={sign} />
          {sign}
        </li>
      ))}
    </ul>
  );
}

/** Those of a very large tree follow its picture. */
function SignsInSteps({ store, tree }: { store: ViewStore; tree: Tree }) {
  return <Signs store={store} signs={useSteps(() => signsIn.steps(tree), [tree]) ?? []} />;
}

/** A DOT file's author chose its colours. */
const hasOwnColors = ({ host, graph }: ViewStore) =>
  host.settings.color_by.value === "op" && Boolean(graph.value?.dot);

export function Legend({ store }: { store: ViewStore }) {
  const chosen = useSignal<boolean | null>(null);
  const legend = store.coloring.value?.legend;
  const tree = store.tree.value;
  const isDefault = store.host.settings.color_by.value === "op";
  const needsProfile = store.host.settings.color_by.value === "time" && !store.showsSummary.value;
  if (hasOwnColors(store)) return null;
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
      <Colors
        legend={legend}
        most={MOST_CATEGORIES.bar}
        isAwaited={store.numbers.value?.progress != null}
      />
      {needsProfile && <ProfileButton store={store} />}
      {(isDefault || chosen.value) && tree && <SignsInSteps store={store} tree={tree} />}
    </section>
  );
}

/** The legend of a downloaded picture. There is none where colours mean nothing. */
export function FigureLegend({ store }: { store: ViewStore }) {
  const legend = store.coloring.value?.legend;
  if (!legend || legend.kind === "empty" || hasOwnColors(store)) return null;
  return (
    <div class="gw-legend">
      <b>{legend.title}</b>
      <Colors legend={legend} most={MOST_CATEGORIES.figure} />
      <Signs store={store} signs={store.tree.value ? signsIn(store.tree.value) : []} />
    </div>
  );
}
