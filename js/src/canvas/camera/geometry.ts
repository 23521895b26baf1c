/** Where the camera should be. A point `p` of the scene is at `p × k + (x, y)` in the pane. */

import { LEGIBLE, OVERVIEW, type Point, type Rect, type Size } from "../../layout";
import type { Direction } from "../../protocol";

export interface Camera extends Point {
  k: number;
}

const MARGIN = 16;
export const CLOSEST = 4;
/** A revealed box shows at least this much of what is above and below it. */
const CONTEXT = 70;

export const clamp = (value: number, low: number, high: number) =>
  Math.min(high, Math.max(low, value));

export const centreOf = ({ x, y, width, height }: Rect): Point => ({
  x: x + width / 2,
  y: y + height / 2,
});

export const overlaps = (a: Rect, b: Rect) =>
  a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height;

export const visibleRect = ({ x, y, k }: Camera, pane: Size): Rect => ({
  x: -x / k,
  y: -y / k,
  width: pane.width / k,
  height: pane.height / k,
});

export const centredOn = (point: Point, k: number, pane: Size): Camera => ({
  x: pane.width / 2 - point.x * k,
  y: pane.height / 2 - point.y * k,
  k,
});

export function fitScale(size: Size, pane: Size): number {
  const room = (side: number) => Math.max(side - 2 * MARGIN, side / 2);
  return Math.min(1, room(pane.width) / size.width, room(pane.height) / size.height);
}

export const fitted = (size: Size, pane: Size): Camera =>
  centredOn({ x: size.width / 2, y: size.height / 2 }, fitScale(size, pane), pane);

/** Wastes no room: a scene that fits along an axis is centred, and a longer one fills the pane. */
function snug({ x, y, k }: Camera, size: Size, pane: Size): Camera {
  const place = (wanted: number, side: number, room: number) =>
    side * k <= room - 2 * MARGIN
      ? (room - side * k) / 2
      : clamp(wanted, room - MARGIN - side * k, MARGIN);
  return { x: place(x, size.width, pane.width), y: place(y, size.height, pane.height), k };
}

/** The whole scene if its titles can be read so; otherwise its start, around `first`. */
export function home(size: Size, direction: Direction, first: Point, pane: Size): Camera {
  if (fitScale(size, pane) >= OVERVIEW) return fitted(size, pane);
  const vertical = direction === "TB" || direction === "BT";
  const across = vertical ? { ...size, height: 1 } : { ...size, width: 1 };
  const around = centredOn(first, clamp(fitScale(across, pane), 0.8, 0.9), pane);
  const start = direction === "TB" || direction === "LR" ? Infinity : -Infinity;
  return snug({ ...around, [vertical ? "y" : "x"]: start }, size, pane);
}

/** As `home`, for a part of the scene. */
export function homeAt(part: Rect, size: Size, direction: Direction, pane: Size): Camera {
  const { x, y, k } = home(part, direction, { x: part.width / 2, y: part.height / 2 }, pane);
  return snug({ x: x - part.x * k, y: y - part.y * k, k }, size, pane);
}

/** The least pan that shows `rect`, or its top left if it is larger than the pane. */
export function nudged(camera: Camera, rect: Rect, pane: Size): Camera {
  const { k } = camera;
  const place = (now: number, start: number, side: number, room: number) =>
    Math.max(Math.min(now, room - MARGIN - (start + side) * k), MARGIN - start * k);
  const isWide = rect.width * k > pane.width - 2 * MARGIN;
  const isTall = rect.height * k > pane.height - 2 * MARGIN;
  return {
    x: isWide ? MARGIN - rect.x * k : place(camera.x, rect.x, rect.width, pane.width),
    y: isTall ? MARGIN - rect.y * k : place(camera.y, rect.y, rect.height, pane.height),
    k,
  };
}

/** As `nudged`, but zooms out first if `rect` is wider than the pane, as a table may be. */
export function uncut(camera: Camera, rect: Rect, pane: Size): Camera {
  const k = Math.min(camera.k, fitScale({ ...rect, height: 1 }, pane));
  const y = camera.y + rect.y * (camera.k - k);
  return nudged({ x: camera.x, y, k }, rect, pane);
}

/** Stays put if `rect` is already legible and in view; otherwise centres it. */
export function revealing(camera: Camera, rect: Rect, size: Size, pane: Size): Camera {
  const surroundings = { ...rect, y: rect.y - CONTEXT, height: rect.height + 2 * CONTEXT };
  const least = nudged(camera, surroundings, pane);
  if (camera.k >= LEGIBLE && least.x === camera.x && least.y === camera.y) return camera;
  const k = Math.max(LEGIBLE, Math.min(camera.k < LEGIBLE ? 1 : camera.k, fitScale(rect, pane)));
  return nudged(snug(centredOn(centreOf(rect), k, pane), size, pane), rect, pane);
}

/**
 * Keeps a box in place as it changes from `before` to `after`. With a pointer (in the scene), the
 * box's first `line` ends up under it, as far along as it was.
 */
export function holding(
  camera: Camera,
  before: Rect,
  after: Rect,
  pointer: Point | null,
  line: number,
): Camera {
  const from = pointer ?? before;
  const to = pointer
    ? {
        x: after.x + ((pointer.x - before.x) / before.width) * after.width,
        y: after.y + Math.min(pointer.y - before.y, line - 2),
      }
    : after;
  const { x, y, k } = camera;
  return { x: x + (from.x - to.x) * k, y: y + (from.y - to.y) * k, k };
}

/** By their distance from the middle of `around`. */
export function nearestFirst<T extends Rect>(rects: readonly T[], around: Rect): T[] {
  const middle = centreOf(around);
  const distance = (rect: Rect) => {
    const { x, y } = centreOf(rect);
    return Math.hypot(x - middle.x, y - middle.y);
  };
  return rects.toSorted((a, b) => distance(a) - distance(b));
}
