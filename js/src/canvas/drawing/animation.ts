/** Moves what was drawn before from its old place to its new one, and fades the rest in. */

import type { EdgePiece, Level, Point, Rect } from "../../layout";
import { overlaps } from "../camera/geometry";
import type { Parts } from "./culling";

export const DURATION = 240;
const TIMING = { duration: DURATION, easing: "cubic-bezier(0.2, 0, 0, 1)" };
const FADE_IN = [{ opacity: 0 }, { opacity: 0, offset: 0.3 }, {}];
/** With more than this in view, frames would be dropped; the picture then changes at once. */
const MOST_MOVING = 500;

export const prefersStillness = () => matchMedia("(prefers-reduced-motion: reduce)").matches;

export const edgeKey = (level: Level, piece: EdgePiece) => `edge ${piece.key} ${level.group.key}`;

type Place = Rect & { isEdge?: boolean };

function placesOf({ frames, cards, edges }: Parts): Map<string, Place> {
  const places = new Map<string, Place>();
  for (const placed of [...frames, ...cards]) places.set(placed.box.item.key, placed);
  for (const { level, pieces, x, y } of edges) {
    for (const piece of pieces) {
      const { bounds } = piece;
      places.set(edgeKey(level, piece), {
        ...bounds,
        x: bounds.x + x,
        y: bounds.y + y,
        isEdge: true,
      });
    }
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
    const isResized = from && Math.hypot(from.width - to.width, from.height - to.height) > 1.5;
    if (!from || (to.isEdge && isResized)) return [element.animate(FADE_IN, DURATION)];
    const animations: Animation[] = [];
    const back = { x: from.x - to.x, y: from.y - to.y };
    if (Math.hypot(back.x, back.y) > 0.5) {
      // A box is placed by its transform, an edge by its path.
      const ends = to.isEdge ? [back, { x: 0, y: 0 }] : [from, to];
      animations.push(element.animate(ends.map(translation), TIMING));
    }
    const body = element.querySelector(".gw-body");
    if (body && isResized) {
      animations.push(body.animate([extent(from), extent(to)], TIMING));
      const table = element.querySelector("foreignObject");
      if (table) animations.push(table.animate(FADE_IN, DURATION));
    }
    return animations;
  });
}
