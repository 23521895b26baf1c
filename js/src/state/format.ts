/** Short texts for boxes and legends. */

import type { Shape } from "../protocol";

export function formatShape(shape: Shape | null): string {
  if (shape === null) return "";
  return shape.length ? shape.map((size) => size ?? "?").join("×") : "scalar";
}

function withUnit(amount: number, base: number, units: readonly string[]): string {
  let unit = 0;
  let scaled = amount;
  for (; scaled >= 999.5 && unit < units.length - 1; unit++) scaled /= base;
  return `${Number(scaled.toPrecision(3))}${units[unit]}`;
}

export const formatCount = (count: number) => withUnit(count, 1000, ["", "K", "M", "B", "T"]);

export const formatBytes = (bytes: number) =>
  withUnit(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);

/** Two significant digits: enough to compare boxes, short enough to fit in one. */
export function formatLevel(level: number): string {
  if (!Number.isFinite(level)) return Number.isNaN(level) ? "NaN" : level > 0 ? "∞" : "-∞";
  const size = Math.abs(level);
  if (size === 0 || (size >= 0.00995 && size < 10000)) {
    return String(size >= 100 ? Math.round(level) : Number(level.toPrecision(2)));
  }
  return level.toExponential(1).replace(".0e", "e").replace("e+", "e");
}
