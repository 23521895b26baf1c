/** Puts each finished layout on show, and points the camera so that the user keeps their place. */

import {
  batch,
  computed,
  effect,
  type ReadonlySignal,
  type Signal,
  signal,
  untracked,
} from "@preact/signals";
import type { Item } from "../graph";
import type { Point, Rect, Scene } from "../layout";
import { countHits, type Emphasis, emphasisOf, NO_EMPHASIS } from "../state/emphasis";
import type { Picture } from "../state/layouts";
import type { CameraGoal, ViewStore } from "../state/view-store";
import type { Details } from "./boxes/details";
import * as geometry from "./camera/geometry";
import { cameraForGoal, headOf, keepingPlace } from "./camera/goals";
import { createZoom, type Zoom } from "./camera/zoom";
import { animateChange } from "./drawing/animation";
import { countBoxes, type Parts, partsOf, WHOLE_LIMIT } from "./drawing/culling";
import { EdgeWalk, type Step } from "./input/edge-walk";

/** What a view assumes while it is hidden. */
export const ASSUMED_WIDTH = 900;
/** Below this scale text is left out. */
const FAR = 0.3;

export interface Stage {
  /** Unique in the page, for element ids. */
  id: string;
  store: ViewStore;
  details: Details;
  zoom: Zoom;
  picture: ReadonlySignal<Picture | null>;
  parts: ReadonlySignal<Parts | null>;
  visible: ReadonlySignal<Rect>;
  /** Zoomed out too far to read. */
  far: ReadonlySignal<boolean>;
  /** The scene is small enough to be drawn whole. */
  whole: ReadonlySignal<boolean>;
  emphasis: ReadonlySignal<Emphasis>;
  hitCounts: ReadonlySignal<ReadonlyMap<Item, number>>;
  /** The key of the box that the keyboard acts on. */
  cursor: Signal<string | null>;
  edgeWalk: EdgeWalk;
  /** The last step along an edge. */
  edgeTaken: Signal<Step | null>;
  state: ReadonlySignal<"loading" | "ready" | "error">;
  /** To be called once `picture` is in the DOM, under `element`. */
  onDrawn(element: Element): void;
  /** The user has taken over: a resize no longer moves the picture. */
  claim(): void;
  fit(): void;
  zoomBy(factor: number): void;
  panTo(centre: Point): void;
  /** Pans as little as it takes to show an item. */
  keepInView(item: Item): void;
}

export function createStage(store: ViewStore, details: Details, lifetime: AbortSignal): Stage {
  const watch = (follow: () => void) => lifetime.addEventListener("abort", effect(follow));
  const picture = signal<Picture | null>(null);
  const cursor = signal<string | null>(null);
  const settled = signal<Picture | null>(null);
  const scene = computed(() => picture.value?.scene ?? null);
  const pane = () => store.pane.value ?? { width: ASSUMED_WIDTH, height: 500 };
  const farthest = () => (scene.peek() ? geometry.fitScale(scene.peek() as Scene, pane()) : 1) / 2;
  /** Until the user moves the picture, this goal is taken again whenever the pane changes. */
  let standing: CameraGoal | null = { kind: "home" };
  const claim = () => {
    standing = null;
  };
  const zoom = createZoom({ pane, farthest, onUserMove: claim }, lifetime);
  const visible = computed(() => geometry.visibleRect(zoom.camera.value, pane()));
  const whole = computed(() => !scene.value || countBoxes(scene.value, WHOLE_LIMIT) <= WHOLE_LIMIT);

  // The drawn window is larger than the pane and moves in steps, so most frames draw nothing anew.
  const scale = computed(() => 2 ** (Math.floor(Math.log2(zoom.camera.value.k) * 2) / 2));
  const step = computed(() => Math.max(pane().width, pane().height) / 8 / scale.value);
  const column = computed(() => Math.floor(visible.value.x / step.value));
  const row = computed(() => Math.floor(visible.value.y / step.value));
  const parts = computed(() => {
    if (!scene.value) return null;
    if (whole.value) return partsOf(scene.value, null);
    return partsOf(scene.value, {
      x: (column.value - 0.5) * step.value,
      y: (row.value - 0.5) * step.value,
      width: pane().width / scale.value + 2 * step.value,
      height: pane().height / scale.value + 2 * step.value,
      k: scale.value,
    });
  });

  const cameraFor = (goal: CameraGoal, shown: Scene, from = zoom.destination()) =>
    cameraForGoal(goal, shown, from, pane());

  let change: { before: Parts; shift: Point } | null = null;

  function show(next: Picture, goal: CameraGoal | null) {
    const [before, camera] = [scene.value, zoom.camera.value];
    if (before !== next.scene) {
      const turned = before?.direction !== next.scene.direction;
      const kept =
        before && !turned
          ? keepingPlace(before, next.scene, goal, {
              camera,
              visible: visible.value,
              cards: parts.value?.cards ?? [],
            })
          : null;
      // The boxes of another call are new ones, and would all fade in.
      const isStep = goal?.kind === "hold" && goal.isStep;
      change = kept &&
        parts.value && {
          before: parts.value,
          shift: { x: (camera.x - kept.x) / camera.k, y: (camera.y - kept.y) / camera.k },
        };
      if (isStep) change = null;
      zoom.jump(kept ?? cameraFor({ kind: "home" }, next.scene));
      // A focus may arrive before the graph that it means, so it outlasts a change of graph.
      const isNewGraph = before?.tree.graph !== next.scene.tree.graph;
      if (standing?.kind === "reveal" && !(isNewGraph && next.scene.tree.byKey.has(standing.key)))
        claim();
      if (!kept) standing ??= { kind: "home" };
    }
    picture.value = next;
    if (goal) standing = goal.kind === "hold" || goal.kind === "expand" ? null : goal;
    const wanted = standing ?? goal;
    if (wanted) (before ? zoom.glide : zoom.jump)(cameraFor(wanted, next.scene));
  }

  watch(function showEachPicture() {
    const [next, goal] = [store.layouts.picture.value, store.cameraGoal.value];
    if (!next || !store.layouts.current.value || (next === picture.peek() && !goal)) return;
    untracked(() =>
      batch(() => {
        show(next, goal);
        store.cameraGoal.value = null;
      }),
    );
  });

  let lastPane = pane();
  watch(function followThePane() {
    const [before, now] = [lastPane, pane()];
    lastPane = now;
    untracked(() => {
      const shown = scene.value;
      if (!shown) return;
      const from = zoom.destination();
      const to = { x: from.x + (now.width - before.width) / 2, y: from.y, k: from.k };
      if (standing)
        return (zoom.gliding.value ? zoom.glide : zoom.jump)(cameraFor(standing, shown, to));
      // The inspector must not cover what was just selected.
      const head = store.selection.value && headOf(shown, cursor.value);
      const wasSeen = head && geometry.overlaps(head, geometry.visibleRect(from, before));
      zoom.glide(wasSeen ? geometry.nudged(to, head, now) : to);
    });
  });

  let animations: Animation[] = [];
  let announced: Scene["tree"]["graph"] | null = null;

  function onDrawn(element: Element) {
    const [drawn, after] = [picture.peek(), parts.peek()];
    if (!drawn || !after) return;
    for (const animation of animations) animation.cancel();
    animations = change
      ? animateChange(element, change.before, after, change.shift, visible.peek())
      : [];
    change = null;
    void Promise.allSettled(animations.map(({ finished }) => finished)).then(() => {
      if (picture.peek() === drawn) settled.value = drawn;
    });
    if (announced !== drawn.scene.tree.graph) store.host.pictureDrawn();
    announced = drawn.scene.tree.graph;
  }

  const tree = computed(() => scene.value?.tree);
  const emphasize = computed(() => {
    const selection = store.selection.value;
    if (!selection || !tree.value || tree.value.graph !== store.graph.value) return null;
    return emphasisOf(tree.value, selection, store.reach.value, store.litPath.value);
  });

  return {
    id: `gw-${Math.random().toString(36).slice(2)}`,
    store,
    details,
    zoom,
    picture,
    parts,
    visible,
    whole,
    far: computed(() => zoom.camera.value.k < FAR),
    cursor,
    edgeWalk: new EdgeWalk(),
    edgeTaken: signal(null),
    emphasis: computed(() => (scene.value && emphasize.value?.(scene.value.open)) ?? NO_EMPHASIS),
    hitCounts: computed(() =>
      scene.value ? countHits(scene.value.tree, scene.value.open, store.hits.value) : new Map(),
    ),
    state: computed(() => {
      if (store.host.failure.value !== null || store.layouts.problem.value !== null) return "error";
      const isStill = !store.cameraGoal.value && !zoom.gliding.value;
      const isCurrent =
        store.layouts.current.value && settled.value === store.layouts.picture.value;
      return isCurrent && isStill ? "ready" : "loading";
    }),
    onDrawn,
    claim,
    fit() {
      store.cameraGoal.value = { kind: "fit" };
    },
    zoomBy(factor) {
      claim();
      const now = zoom.destination();
      const k = geometry.clamp(now.k * factor, Math.min(now.k, farthest()), geometry.CLOSEST);
      zoom.glide(
        geometry.centredOn(geometry.centreOf(geometry.visibleRect(now, pane())), k, pane()),
      );
    },
    panTo(centre) {
      claim();
      zoom.jump(geometry.centredOn(centre, zoom.camera.value.k, pane()));
    },
    keepInView({ key }) {
      const head = scene.value && headOf(scene.value, key);
      claim();
      if (head) zoom.glide(geometry.nudged(zoom.destination(), head, pane()));
    },
  };
}
