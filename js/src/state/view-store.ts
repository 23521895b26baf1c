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
  clusterKey,
  type Item,
  keysToReveal,
  neighbourhood,
  nodeKey,
  shownAs,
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
import type { Graph } from "../protocol";
import { type Appearance, createAppearance } from "./appearance";
import { createCosts } from "./costs";
import { itemOf, nearestItem, type Target, targetOf } from "./emphasis";
import { createFolding, type Folding } from "./folding";
import { createLayouts, type LayoutInput, type Layouts } from "./layouts";
import { createRolling, createShownCalls } from "./rolling";
import { createSelection } from "./selection";
import { blamedShapeOps } from "./shape-runs";
import type { Store } from "./store";
import { treeSignal } from "./tree";

/**
 * What the camera does once the picture is current. hold: keep a box in its place, or under the
 * pointer. expand: hold it, then pan as little as shows all of it. reveal: bring it into view at a
 * legible size. home: show the graph's start at a legible size.
 */
export type CameraGoal =
  | { kind: "hold"; key: string; pointer: Point | null; isStep?: boolean }
  | { kind: "expand" | "reveal"; key: string }
  | { kind: "home" }
  | { kind: "fit" };

export interface ViewStore extends Store, Folding, Appearance {
  layouts: Layouts;
  prefetch: Layouter["prefetch"];
  tree: ReadonlySignal<Tree | null>;
  /** The graph that is drawn, with its latest numbers. */
  drawn: ReadonlySignal<Shown | null>;
  /** The size of the canvas; null until it is known. */
  pane: Signal<Size | null>;
  /** Banners and charts come with a graph and take room: `pane` allows for those of this one. */
  measuredWith: Signal<Graph | null>;
  cameraGoal: Signal<CameraGoal | null>;
  canvasRequests: Signal<number>;
  reveal(item: Item): void;
  openAll(): void;
  foldAll(): void;
  /** Goes back to the last picture, if there is one. */
  cancelLayout(): void;
}

type MeasureFactory = (tree: Tree, expanded: () => ReadonlySet<number>) => Measure;

/** A weight's table shows in the box of each op that reads it. */
function withReaders({ tree, expanded }: LayoutInput): Set<number> {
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
  const litPath: Store["litPath"] = signal(null);
  const pane = signal<Size | null>(null);
  const measuredWith = signal<Graph | null>(null);
  const cameraGoal = signal<CameraGoal | null>(null);
  const canvasRequests = signal(0);
  const selecting = createSelection({ host, graph });

  const costs = createCosts(host, lifetime);
  const blamed = blamedShapeOps(host);
  const calls = createShownCalls(graph);
  const treeRequest = computed(() => {
    if (!graph.value) return null;
    const centre = around.value && graph.value.nodeById.get(around.value.nodeId);
    const options = {
      showValues: settings.show_values.value,
      showConstants: settings.show_constants.value,
      foldShapeOps: settings.show_shape_ops.value ? null : { except: blamed.value },
      shownCalls: calls.shownCalls.value,
      only: centre && neighbourhood(graph.value, [centre], around.value?.hops ?? 1),
    };
    return { graph: graph.value, options };
  });
  const tree = treeSignal(treeRequest, lifetime);
  /** The graph, once there is a tree in which to reveal its parts. */
  const treeGraph = computed(() => tree.value?.graph ?? null);
  const folding = createFolding(host, tree);
  const measure = computed(
    () => tree.value && measureOf(tree.value, () => selecting.expanded.peek()),
  );
  // An empty graph, as before the first watched step, leaves the choice to the next one.
  const choosing = computed(() => settings._opening.value !== null && !!graph.value?.nodes.length);
  const input = computed((): LayoutInput | null =>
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
    input,
    (request) => layouter.layout({ ...request, expanded: withReaders(request) }),
    lifetime,
  );
  const { showCallOf, ...rolling } = createRolling(calls, {
    host,
    graph,
    folding,
    lifetime,
    hold({ key }) {
      if (!layouts.picture.peek() || cameraGoal.peek()?.kind === "reveal") return;
      cameraGoal.value = { kind: "hold", key, pointer: null, isStep: true };
    },
  });

  let lastDrawn: Shown | null = null;
  const drawn = computed(() => {
    const shown = host.shown.value;
    if (shown?.graph === layouts.picture.value?.scene.tree.graph) lastDrawn = shown;
    return lastDrawn;
  });

  function reveal(item: Item) {
    batch(() => {
      folding.unfold(keysToReveal(item));
      cameraGoal.value = { kind: "reveal", key: item.key };
    });
  }

  function revealTarget(target: Target) {
    batch(() => {
      showCallOf(target);
      const find = () => tree.value && itemOf(tree.value, target);
      if (!find()) around.value = null;
      const item = tree.value && nearestItem(tree.value, target);
      if (item) reveal(item);
    });
  }

  /** The selection, or the folded box that holds it, stays in view. */
  function refold(keys: Iterable<string>) {
    batch(() => {
      folding.setOpen(keys, { _focus: null });
      const selection = selecting.selection.value;
      const item = selection && tree.value && nearestItem(tree.value, targetOf(selection));
      const key = item && shownAs(item, folding.open.value).key;
      cameraGoal.value = key ? { kind: "reveal", key } : { kind: "home" };
    });
  }

  let isFirstGraph = true;
  watch(function showTheOpThatRaised() {
    if (!treeGraph.value) return;
    const failed = treeGraph.value.error?.node;
    untracked(() => {
      const item = failed && tree.value && itemOf(tree.value, failed);
      // After a reload, what the user has folded stays folded.
      if (item && isFirstGraph && !settings._opening.value) {
        cameraGoal.value = { kind: "reveal", key: shownAs(item, folding.open.value).key };
      } else if (failed) revealTarget(failed);
    });
    isFirstGraph = false;
  });

  let focusSerial: number | null = null;
  watch(function followFocus() {
    const focus = settings._focus.value;
    if (!focus || !graph.value || focus.serial === focusSerial || host.isBehind()) return;
    if (!treeGraph.value) return;
    const target =
      graph.value.nodeById.get(focus.node ?? -1) ??
      (focus.cluster === null ? null : graph.value.clusterByPath.get(focus.cluster));
    focusSerial = focus.serial;
    const selection = selecting.selection.peek();
    if (target && selection && targetOf(selection) === target)
      untracked(() => revealTarget(target));
  });

  watch(function chooseTheOpeningView() {
    const opening = settings._opening.value;
    if (!opening || !choosing.value || !tree.value || !measure.value || !pane.value) return;
    if (host.isBehind() || around.value || measuredWith.value !== graph.value) return;
    const keys = chooseOpening({
      tree: tree.value,
      pane: pane.value,
      direction: settings.direction.peek(),
      measure: measure.value,
      open: folding.open.peek(),
      folded: new Set(opening.folded.map(clusterKey)),
    });
    untracked(() =>
      batch(() => {
        folding.setOpen(keys, { _opening: null });
        if (layouts.picture.value) cameraGoal.value ??= { kind: "home" };
      }),
    );
  });

  const hasLostItsPlace = signal(false);
  function setRolled(isRolled: boolean) {
    batch(() => {
      calls.isRolled.value = isRolled;
      folding.unfold([...calls.shownCalls.value.keys()].map(({ key }) => key));
      hasLostItsPlace.value = true;
    });
  }
  watch(function findThePlaceAfterRolling() {
    if (!hasLostItsPlace.value || !tree.value) return;
    untracked(() =>
      batch(() => {
        const selection = selecting.selection.value;
        hasLostItsPlace.value = false;
        cameraGoal.value = { kind: "home" };
        if (selection) revealTarget(targetOf(selection));
      }),
    );
  });

  let wasInside = false;
  watch(function followTheNeighbourhood() {
    const isInside = around.value !== null;
    untracked(() =>
      batch(() => {
        if (isInside && tree.value) {
          folding.override(allKeys(tree.value));
          cameraGoal.value = { kind: "fit" };
        } else if (wasInside) leaveNeighbourhood();
      }),
    );
    wasInside = isInside;
  });

  function leaveNeighbourhood() {
    const [goal, selection] = [cameraGoal.value, selecting.selection.value];
    folding.override(null);
    cameraGoal.value = { kind: "home" };
    const item = goal?.kind === "reveal" ? tree.value?.byKey.get(goal.key) : null;
    if (item) reveal(item);
    else if (selection && !isEndedByPython) revealTarget(targetOf(selection));
    isEndedByPython = false;
  }

  let isEndedByPython = false;
  let lastPaths = settings.open_clusters.peek();
  let lastGraph = graph.peek();
  watch(function endTheNeighbourhoodWhenPythonMovesOn() {
    const [paths, now] = [settings.open_clusters.value, graph.value];
    const centre = around.peek()?.nodeId;
    const nameIn = (some: typeof now) => some?.nodeById.get(centre ?? -1)?.name;
    if (centre !== undefined && (paths !== lastPaths || nameIn(now) !== nameIn(lastGraph))) {
      isEndedByPython = true;
      around.value = null;
    }
    [lastPaths, lastGraph] = [paths, now];
  });

  watch(function endTheHighlightWithTheSelection() {
    if (!selecting.selection.value) reach.value = null;
    if (settings.selected.value !== litPath.peek()?.[0]) litPath.value = null;
  });

  return {
    ...folding,
    ...selecting,
    ...rolling,
    ...costs,
    ...createAppearance(drawn, { host, theme, ...costs }),
    host,
    graph,
    numbers: computed(() => host.shown.value?.numbers ?? null),
    theme,
    narrow: signal(false),
    reach,
    litPath,
    showsProblems: signal(false),
    neighbourhood: around,
    hits: signal(new Set()),
    searchRequests: signal(0),
    canvasRequests,
    tree,
    drawn,
    layouts,
    prefetch: layouter.prefetch,
    pane,
    measuredWith,
    cameraGoal,
    reveal,
    focus(target, output) {
      batch(() => {
        selecting.select(target, output);
        revealTarget(target);
      });
    },
    setRolled,
    focusCanvas: () => canvasRequests.value++,
    isOpen: ({ path }) => folding.open.value.has(clusterKey(path)),
    toggle: ({ path }) => folding.toggleGroup(clusterKey(path)),
    openAll: () => refold(tree.value ? allKeys(tree.value) : []),
    foldAll: () => refold([]),
    cancelLayout() {
      const [last, asked] = [layouts.picture.value?.input, input.value];
      if (last?.tree.shownCalls && !calls.isRolled.value) return setRolled(true);
      if (last && last.tree === asked?.tree) {
        cameraGoal.value = null;
        folding.setOpen(last.open, { expanded: [...last.expanded], direction: last.direction });
      }
      if (input.value === asked) layouts.stop();
    },
  };
}
