/** Picks the parts of a scene that are worth drawing. Its cost follows the window, not the scene. */

import type { Box, EdgePiece, Level, Point, Rect, Scene } from "../../layout";
import { overlaps } from "../camera/geometry";

/** In the coordinates of the scene. */
export interface PlacedBox extends Rect {
  box: Box;
}

export interface PlacedEdges extends Point {
  level: Level;
  pieces: readonly EdgePiece[];
}

export interface Parts {
  /** Open groups, outer ones first. */
  frames: PlacedBox[];
  edges: PlacedEdges[];
  /** Nodes, values, folded groups, and open groups that are too small to show their inside. */
  cards: PlacedBox[];
}

/** A scene of at most this many boxes is always drawn whole. */
export const WHOLE_LIMIT = 500;
/** Beyond this many parts, further open groups are drawn as plain blocks. */
const BUDGET = 1200;
/** In pixels of the screen: an open group below this area shows no inside. */
const LEAST_AREA = { near: 400, remote: 2500 };
/** Below this scale a box is under three pixels tall, and edges are left out. */
const REMOTE = 0.1;

/** Stops counting at `limit + 1`. */
export function countBoxes(scene: Scene, limit: number): number {
  let count = 0;
  const levels = [scene.root];
  for (let level = levels.pop(); level && count <= limit; level = levels.pop()) {
    count += level.boxes.length;
    for (const { inside } of level.boxes) if (inside) levels.push(inside);
  }
  return Math.min(count, limit + 1);
}

/** With no window, everything. */
export function partsOf(scene: Scene, window: (Rect & { k: number }) | null): Parts {
  const parts: Parts = { frames: [], edges: [], cards: [] };
  const queue: { level: Level; frame: PlacedBox | null }[] = [{ level: scene.root, frame: null }];
  const isRemote = window !== null && window.k < REMOTE;
  const leastArea = isRemote ? LEAST_AREA.remote : LEAST_AREA.near;
  let spent = 0;
  for (const { level, frame } of queue) {
    if (frame && window && spent > BUDGET) {
      parts.cards.push(frame);
      continue;
    }
    if (frame) parts.frames.push(frame);
    const { x, y } = frame ?? { x: 0, y: 0 };
    const local = window && { ...window, x: window.x - x, y: window.y - y };
    for (const box of level.boxes) {
      if (local && !overlaps(local, box)) continue;
      const placed = { box, x: x + box.x, y: y + box.y, width: box.width, height: box.height };
      const showsInside = !window || box.width * box.height * window.k ** 2 >= leastArea;
      if (box.inside && showsInside) queue.push({ level: box.inside, frame: placed });
      else parts.cards.push(placed);
      spent++;
    }
    if (isRemote) continue;
    const pieces = local
      ? level.edges.filter(({ bounds }) => overlaps(local, bounds))
      : level.edges;
    parts.edges.push({ level, pieces, x, y });
    spent += pieces.length / 2;
  }
  return parts;
}
