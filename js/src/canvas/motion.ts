/** Moves what was drawn before from its old place to its new one, and fades the rest in. */

import type { Level, Point, Rect } from "../layout";
import { overlaps } from "./geometry";
import type { Parts } from "./parts";

export const DURATION = 240;
const TIMING = { duration: DURATION, easing: "cubic-bezier(0.2, 0, 0, 1)" };
const FADE_IN = [{ opacity: 0 }, { opacity: 0, offset: 0.3 }, {}];
/** With more than this in view, frames would be dropped; the picture then changes at once. */
const MOST_MOVING = 300;

export const prefersStillness = () => matchMedia("(prefers-reduced-motion: reduce)").matches;

export const edgesKey = (level: Level) => `edges ${level.group.key}`;

type Place = Rect & { level?: Level };

function placesOf({ frames, cards, edges }: Parts): Map<string, Place> {
  const places = new Map<string, Place>();
  for (const placed of [...frames, ...cards]) places.set(placed.box.item.key, placed);
  for (const { level, x, y } of edges) {
    places.set(edgesKey(level), { x, y, width: level.width, height: level.height, level });
  }
  return places;
}

const translation = ({ x, y }: Point) => ({ transform: `translate(${x}px, ${y}px)` });
const extent = ({ width, height }: Rect) => ({ width: `${width}px`, height: `${height}px` });

/** `shift` is how far the camera jumped, in the scene's units, between the two pictures. */
export function animateChange(
  picture: Element,
  before: Parts,
  after: Parts,
  shift: Point,
  visible: Rect,
): Animation[] {
  if (prefersStillness()) return [];
  const [olds, news] = [placesOf(before), placesOf(after)];
  const moves = [...picture.querySelectorAll<SVGElement>("[data-key]")].flatMap((element) => {
    const key = element.dataset.key ?? "";
    const [old, to] = [olds.get(key), news.get(key)];
    const from = old && { ...old, x: old.x + shift.x, y: old.y + shift.y };
    const seen = to && (overlaps(to, visible) || (from && overlaps(from, visible)));
    return seen ? [{ element, from, to }] : [];
  });
  if (moves.length > MOST_MOVING) return [];

  return moves.flatMap(({ element, from, to }) => {
    if (!from || from.level !== to.level) return [element.animate(FADE_IN, DURATION)];
    const animations: Animation[] = [];
    if (Math.hypot(from.x - to.x, from.y - to.y) > 0.5) {
      animations.push(element.animate([translation(from), translation(to)], TIMING));
    }
    const body = element.querySelector(".gw-body");
    if (body && (from.width !== to.width || from.height !== to.height)) {
      animations.push(body.animate([extent(from), extent(to)], TIMING));
      const table = element.querySelector("foreignObject");
      if (table) animations.push(table.animate(FADE_IN, DURATION));
    }
    return animations;
  });
}
