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

export const formatFlops = (flops: number) =>
  withUnit(flops, 1000, ["", " k", " M", " G", " T", " P", " E"]);

export const formatSeconds = (seconds: number) =>
  withUnit(seconds * 1e6, 1000, [" µs", " ms", " s"]);

/** Two digits: enough to compare boxes, short enough to fit in one. */
export function formatLevel(level: number): string {
  if (!Number.isFinite(level)) return Number.isNaN(level) ? "NaN" : level > 0 ? "∞" : "-∞";
  const rounded = Number(level.toPrecision(2));
  const size = Math.abs(rounded);
  if (size !== 0 && (size < 0.01 || size >= 10000)) return rounded.toExponential().replace("+", "");
  return String(size >= 100 ? Math.round(level) : rounded);
}
