/** Finds the camera that serves a goal in a scene. */

import { type Item, nodeKey } from "../../graph";
import { locate, OVERVIEW, type Rect, type Scene, type Size } from "../../layout";
import type { CameraGoal } from "../../state/view-store";
import { LINE } from "../boxes/measure";
import { type PlacedBox, partsOf } from "../drawing/culling";
import * as geometry from "./geometry";

function rectOf(scene: Scene, key: string | null): Rect | null {
  const item = scene.tree.byKey.get(key ?? "");
  return item ? locate(scene, item) : null;
}

/** The corner of a box that holds its name. */
export function headOf(scene: Scene, key: string | null): Rect | null {
  const rect = rectOf(scene, key);
  return rect && { ...rect, width: Math.min(rect.width, 320), height: Math.min(rect.height, 70) };
}

/** A run that is mostly one loop begins there, and not with the ops that prepare it. */
function mainLoop({ tree }: Scene): Item | undefined {
  return tree.groups.find(({ role, size }) => role === "loop" && 2 * size > tree.root.size);
}

function homeOf(scene: Scene, pane: Size): geometry.Camera {
  const { graph, byKey, root } = scene.tree;
  const input = graph.nodes.find(({ kind }) => kind === "input");
  const first = byKey.get(nodeKey(input?.id ?? -1)) ?? root.children[0] ?? root;
  const start = geometry.centreOf(locate(scene, first));
  const camera = geometry.home(scene, scene.direction, start, pane);
  const loop = mainLoop(scene);
  if (loop && geometry.fitScale(scene, pane) < OVERVIEW)
    return geometry.homeAt(locate(scene, loop), scene, scene.direction, pane);
  // In a narrow view, a table that is open from the start may be wider than the pane.
  const { cards } = partsOf(scene, { ...geometry.visibleRect(camera, pane), k: camera.k });
  const table = cards.find(
    ({ box, width }) => box.item.kind === "node" && width > pane.width * 0.8,
  );
  const isVertical = scene.direction === "TB" || scene.direction === "BT";
  return table && isVertical && !scene.tree.graph.dot
    ? geometry.uncut(camera, { ...table, y: start.y, height: 1 }, pane)
    : camera;
}

export function cameraForGoal(
  goal: CameraGoal,
  scene: Scene,
  from: geometry.Camera,
  pane: Size,
): geometry.Camera {
  if (goal.kind === "home") return homeOf(scene, pane);
  if (goal.kind === "fit") return geometry.fitted(scene, pane);
  const rect = rectOf(scene, goal.key);
  if (!rect || goal.kind === "hold") return from;
  if (goal.kind === "expand") return geometry.uncut(from, rect, pane);
  const camera = geometry.revealing(from, rect, scene, pane);
  const isNode = scene.tree.byKey.get(goal.key)?.kind === "node";
  return isNode ? geometry.uncut(camera, rect, pane) : camera;
}

/** The same box in another scene. A new graph may number its nodes anew, so names count first. */
function twinOf(item: Item, { tree }: Scene, ids: () => Map<string, number>): Item | undefined {
  const same = tree.byKey.get(item.key);
  if (item.kind !== "node" || (same?.kind === "node" && same.node.name === item.node.name))
    return same;
  return tree.byKey.get(nodeKey(ids().get(item.node.name) ?? -1));
}

/** Where the box nearest to the middle of the view was, and where it is now. */
function landmark(cards: readonly PlacedBox[], visible: Rect, after: Scene): [Rect, Rect] | [] {
  let known: Map<string, number> | undefined;
  const ids = () => {
    known ??= new Map(Array.from(after.tree.ofNode.keys(), ({ name, id }) => [name, id]));
    return known;
  };
  for (const card of geometry.nearestFirst(cards, visible)) {
    const twin = twinOf(card.box.item, after, ids);
    if (twin) return [card, locate(after, twin)];
  }
  return [];
}

/** The camera that keeps the user's place from one scene to the next; null if they share nothing. */
export function keepingPlace(
  before: Scene,
  after: Scene,
  goal: CameraGoal | null,
  view: { camera: geometry.Camera; visible: Rect; cards: readonly PlacedBox[] },
): geometry.Camera | null {
  const [from, to] =
    goal?.kind === "hold" || goal?.kind === "expand"
      ? [rectOf(before, goal.key), rectOf(after, goal.key)]
      : landmark(view.cards, view.visible, after);
  if (!from || !to) return null;
  const pointer =
    goal?.kind === "hold" ? goal.pointer : { x: geometry.centreOf(from).x, y: from.y };
  return geometry.holding(view.camera, from, to, pointer, LINE);
}
