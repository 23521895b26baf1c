/** One view's store: what the panels use, and what the canvas needs on top of it. */

import {
  batch,
  computed,
  effect,
  type ReadonlySignal,
  type Signal,
  signal,
  untracked,
} from "@preact/signals";
import {
  allKeys,
  buildTree,
  clusterKey,
  type Item,
  keysToReveal,
  neighbourhood,
  nodeKey,
  type OpenSet,
  type Tree,
} from "../graph";
import type { Host, Shown } from "../host/host";
import {
  chooseOpening,
  createLayouter,
  type Layouter,
  type Measure,
  type Point,
  type Size,
} from "../layout";
import { type Appearance, createAppearance } from "./appearance";
import { itemOf, type Target, targetOf } from "./emphasis";
import { createFolding, type Folding } from "./folding";
import { createLayouts, type Layouts, type Wish } from "./layouts";
import { createSelection } from "./selection";
import type { Store } from "./store";

/**
 * What the camera does once the picture is current. hold: keep a box in its place, or under the
 * pointer. unroll: hold it, then pan as little as shows all of it. reveal: bring it into view at a
 * legible size. home: show the graph's start at a legible size.
 */
export type Aim =
  | { kind: "hold"; key: string; pointer: Point | null }
  | { kind: "unroll" | "reveal"; key: string }
  | { kind: "home" }
  | { kind: "fit" };

export interface ViewStore extends Store, Folding, Appearance {
  layouts: Layouts;
  rehearse: Layouter["rehearse"];
  tree: ReadonlySignal<Tree | null>;
  /** The graph that is drawn, with its latest numbers. */
  drawn: ReadonlySignal<Shown | null>;
  /** The size of the canvas; null until it is known. */
  pane: Signal<Size | null>;
  aim: Signal<Aim | null>;
  canvasRequests: Signal<number>;
  reveal(item: Item): void;
  openAll(): void;
  foldAll(): void;
  /** Goes back to the last picture, if there is one. */
  cancelLayout(): void;
}

type MeasureFactory = (tree: Tree, expanded: () => ReadonlySet<number>) => Measure;

/** A weight's table shows in the box of each op that reads it. */
function withReaders({ tree, expanded }: Wish): Set<number> {
  const ids = new Set(expanded);
  for (const id of expanded) {
    if (tree.byKey.has(nodeKey(id))) continue;
    for (const reader of tree.graph.nodeById.get(id)?.outputs[0]?.consumers ?? [])
      ids.add(reader.id);
  }
  return ids;
}

export function createStore(
  host: Host,
  measureOf: MeasureFactory,
  lifetime: AbortSignal,
): ViewStore {
  const { settings } = host;
  const watch = (follow: () => void) => lifetime.addEventListener("abort", effect(follow));
  const graph = computed(() => host.shown.value?.graph ?? null);
  const theme: Store["theme"] = signal("light");
  const around: Store["neighbourhood"] = signal(null);
  const reach: Store["reach"] = signal(null);
  const pane = signal<Size | null>(null);
  const aim = signal<Aim | null>(null);
  const canvasRequests = signal(0);
  const selecting = createSelection({ host, graph });

  const tree = computed(() => {
    if (!graph.value) return null;
    const centre = around.value && graph.value.nodeById.get(around.value.nodeId);
    return buildTree(graph.value, {
      showValues: settings.show_values.value,
      showConstants: settings.show_constants.value,
      only: centre && neighbourhood(graph.value, [centre], around.value?.hops ?? 1),
    });
  });
  const folding = createFolding(host, tree);
  const measure = computed(
    () => tree.value && measureOf(tree.value, () => selecting.expanded.peek()),
  );
  // An empty graph, as before the first watched step, leaves the choice to the next one.
  const choosing = computed(() => settings._opening.value !== null && !!graph.value?.nodes.length);
  const wish = computed((): Wish | null =>
    tree.value && measure.value && !choosing.value
      ? {
          tree: tree.value,
          open: folding.open.value,
          expanded: selecting.expanded.value,
          direction: settings.direction.value,
          measure: measure.value,
        }
      : null,
  );
  const layouter = createLayouter(() => host.engineSource());
  lifetime.addEventListener("abort", () => layouter.dispose());
  const layouts = createLayouts(
    wish,
    (request) => layouter.layout({ ...request, expanded: withReaders(request) }),
    lifetime,
  );

  let lastDrawn: Shown | null = null;
  const drawn = computed(() => {
    const shown = host.shown.value;
    if (shown?.graph === layouts.picture.value?.scene.tree.graph) lastDrawn = shown;
    return lastDrawn;
  });

  function reveal(item: Item) {
    batch(() => {
      folding.unfold(keysToReveal(item));
      aim.value = { kind: "reveal", key: item.key };
    });
  }

  function revealTarget(target: Target) {
    batch(() => {
      const find = () => tree.value && itemOf(tree.value, target);
      if (!find()) around.value = null;
      const item = find();
      if (item) reveal(item);
    });
  }

  function refold(keys: Iterable<string>, kind: "home" | "fit") {
    batch(() => {
      folding.setOpen(keys);
      aim.value = { kind };
    });
  }

  watch(function showTheOpThatRaised() {
    const failed = graph.value?.error?.node;
    if (failed) untracked(() => revealTarget(failed));
  });

  let focusSerial: number | null = null;
  watch(function followFocus() {
    const focus = settings._focus.value;
    if (!focus || !graph.value || focus.serial === focusSerial) return;
    const target =
      graph.value.nodeById.get(focus.node ?? -1) ??
      (focus.cluster === null ? null : graph.value.clusterByPath.get(focus.cluster));
    // The graph that holds the target may still be on its way.
    if (!target) return;
    focusSerial = focus.serial;
    untracked(() => revealTarget(target));
  });

  watch(function chooseTheOpeningView() {
    const opening = settings._opening.value;
    if (!opening || !choosing.value || !tree.value || !measure.value || !pane.value) return;
    const keys = chooseOpening({
      tree: tree.value,
      pane: pane.value,
      direction: settings.direction.peek(),
      measure: measure.value,
      open: folding.open.peek(),
      folded: new Set(opening.folded.map(clusterKey)),
    });
    untracked(() => folding.setOpen(keys, { _opening: null }));
  });

  /** What was open before a neighbourhood opened everything in itself. */
  let openBefore: OpenSet | null = null;

  function leaveNeighbourhood(keys: OpenSet) {
    const [aimed, selection] = [aim.value, selecting.selection.value];
    openBefore = null;
    refold(keys, "home");
    const item = aimed?.kind === "reveal" ? tree.value?.byKey.get(aimed.key) : null;
    if (item) reveal(item);
    else if (selection) revealTarget(targetOf(selection));
  }

  watch(function followTheNeighbourhood() {
    const isInside = around.value !== null;
    untracked(() => {
      if (isInside && tree.value) {
        openBefore ??= folding.open.value;
        refold(allKeys(tree.value), "fit");
      } else if (openBefore) leaveNeighbourhood(openBefore);
    });
  });

  watch(function endTheHighlightWithTheSelection() {
    if (!selecting.selection.value) reach.value = null;
  });

  return {
    ...folding,
    ...selecting,
    ...createAppearance(drawn, { host, theme }),
    host,
    graph,
    numbers: computed(() => host.shown.value?.numbers ?? null),
    theme,
    narrow: signal(false),
    reach,
    neighbourhood: around,
    hits: signal(new Set()),
    searchRequests: signal(0),
    canvasRequests,
    tree,
    drawn,
    layouts,
    rehearse: layouter.rehearse,
    pane,
    aim,
    reveal,
    focus(target, output) {
      batch(() => {
        selecting.select(target, output);
        revealTarget(target);
      });
    },
    focusCanvas: () => canvasRequests.value++,
    isOpen: ({ path }) => folding.open.value.has(clusterKey(path)),
    toggle: ({ path }) => folding.toggleGroup(clusterKey(path)),
    openAll: () => refold(tree.value ? allKeys(tree.value) : [], "home"),
    foldAll: () => refold([], "home"),
    cancelLayout() {
      const [last, asked] = [layouts.picture.value?.wish, wish.value];
      if (last && last.tree === asked?.tree) {
        aim.value = null;
        folding.setOpen(last.open, { expanded: [...last.expanded], direction: last.direction });
      }
      if (wish.value === asked) layouts.stop();
    },
  };
}
