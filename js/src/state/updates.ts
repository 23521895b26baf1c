/** How far an optimizer's step has moved some weights. */

import type { GraphValue, Numbers } from "../protocol";

/** The norm of their update over their norm, as if they were one tensor. */
export function updateRatioOf(numbers: Numbers, weights: Iterable<GraphValue>): number | null {
  let [update, size] = [0, 0];
  for (const { row } of weights) {
    const ratio = numbers.updateRatio(row);
    if (ratio === null) continue;
    if (!Number.isFinite(ratio)) return ratio;
    const norm = numbers.stats(row, "value")?.norm ?? 0;
    [update, size] = [Math.hypot(update, ratio * norm), Math.hypot(size, norm)];
  }
  return size ? update / size : null;
}
