/** Which calls a curve needs, where there are more than it has pixels. */

import { each, type Steps } from "../../protocol";
import type { Point } from "../history/series";

const STRETCHES = 400;

/** No spike is lost: each stretch keeps its extremes, and a gap, a NaN and a zero if it has one. */
export function* tellingPoints<T>(
  calls: readonly T[],
  pointOf: (call: T) => Point,
): Steps<number[]> {
  if (calls.length <= 2 * STRETCHES) return [...calls.keys()];
  const length = Math.ceil(calls.length / STRETCHES);
  const kept = new Set([0, calls.length - 1]);
  let found: Record<string, number> = {};
  let [low, high] = [Infinity, -Infinity];
  yield* each(calls, (call, index) => {
    const { y, nonfinite, isZero } = pointOf(call);
    if (y === null) found.gap ??= index;
    if (y !== null && y < low) [low, found.low] = [y, index];
    if (y !== null && y > high) [high, found.high] = [y, index];
    if (nonfinite) found.nonfinite ??= index;
    if (isZero) found.zero ??= index;
    if ((index + 1) % length && index < calls.length - 1) return;
    for (const telling of Object.values(found)) kept.add(telling);
    [found, low, high] = [{}, Infinity, -Infinity];
  });
  return [...kept];
}
