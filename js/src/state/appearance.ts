/** Colours and fault marks by item, worked out when an item is first drawn. */

import { computed, type ReadonlySignal } from "@preact/signals";
import { type Item, nodesWithWeights } from "../graph";
import type { Shown } from "../host/host";
import type { Problem } from "../protocol";
import { backendColors, type Coloring, coloringOf, type Paint } from "./color/coloring";
import { nodeOf } from "./emphasis";
import { type Fault, type FaultFinder, faultFinder } from "./faults";
import { type ProblemFinder, problemFinder } from "./problems";
import type { Store } from "./store";

export interface Appearance {
  coloring: ReadonlySignal<Coloring | null>;
  findFault: ReadonlySignal<FaultFinder | null>;
  findProblems: ReadonlySignal<ProblemFinder | null>;
  backends: ReadonlySignal<ReadonlyMap<string, string>>;
  paintOf(item: Item): Paint | null;
  faultOf(item: Item): Fault | null;
  problemsOf(item: Item): Problem[] | null;
}

const nodesOf = (item: Item) => (item.kind === "group" ? nodesWithWeights(item) : [nodeOf(item)]);

/** Remembers each item's answer for as long as `source` keeps its value. */
function byItem<Source, Answer>(
  source: ReadonlySignal<Source | null>,
  ask: (source: Source, item: Item) => Answer | null,
): (item: Item) => Answer | null {
  const memory = computed(() => ({
    from: source.value,
    known: new WeakMap<Item, Answer | null>(),
  }));
  return (item) => {
    const { from, known } = memory.value;
    if (from && !known.has(item)) known.set(item, ask(from, item));
    return known.get(item) ?? null;
  };
}

/** `shown` is what the picture was laid out for, which lags behind a newly assigned graph. */
export function createAppearance(
  shown: ReadonlySignal<Shown | null>,
  { host, theme, costsOf }: Pick<Store, "host" | "theme" | "costsOf">,
): Appearance {
  const graph = computed(() => shown.value?.graph ?? null);
  const coloring = computed(
    () =>
      graph.value &&
      coloringOf(
        host.settings.color_by.value,
        graph.value,
        () => (shown.value as Shown).numbers,
        host.settings._custom_colors.value,
        theme.value,
        () => costsOf(shown.value as Shown),
      ),
  );
  const findFault = computed(
    () => shown.value && faultFinder(shown.value.graph, shown.value.numbers),
  );
  const findProblems = computed(() => shown.value && problemFinder(shown.value.numbers));
  return {
    findProblems,
    problemsOf: byItem(findProblems, (find, item) => find(nodesOf(item))),
    coloring,
    findFault,
    backends: computed(() => (graph.value ? backendColors(graph.value) : new Map())),
    paintOf: byItem(coloring, (colors, item) =>
      item.kind === "group" ? colors.group(nodesWithWeights(item)) : colors.node(nodeOf(item)),
    ),
    faultOf: byItem(findFault, (find, item) => find(nodesOf(item))),
  };
}
