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
