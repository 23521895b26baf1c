/** Counts, sizes and statistics as text. */

import type { Shape, Stats } from "../protocol";
import { exactFloat, roundedFloat } from "./digits";

/** Not by `toLocaleString`, whose first call takes as long as drawing the inspector. */
export const grouped = (count: number): string => `${count}`.replace(/\B(?=(\d{3})+$)/g, ",");

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${grouped(count)} ${count === 1 ? noun : plural}`;
}

/** Reads 0% or 100% only when that is exactly so. */
export function percent(part: number, whole: number): string {
  if (part === 0 || part === whole) return part === 0 ? "0%" : "100%";
  const share = (100 * part) / whole;
  if (share < 0.1) return "<0.1%";
  return share > 99.9 ? ">99.9%" : `${Number(share.toFixed(1))}%`;
}

/** Null where a size is symbolic or unknown. */
export function concreteShape(shape: Shape | null): readonly number[] | null {
  return shape?.every((size) => typeof size === "number") ? (shape as readonly number[]) : null;
}

export const product = (sizes: readonly number[]): number => sizes.reduce((a, b) => a * b, 1);

export const MOMENTS = ["min", "max", "mean", "std", "norm"] as const;
export type Moment = (typeof MOMENTS)[number];

/** One statistic, short for the eye and exact for a tooltip. */
export function momentText(
  stats: Stats,
  moment: Moment,
  dtype: string | null,
): { short: string; exact: string } {
  const value = stats[moment];
  if (value === null) return { short: "–", exact: "No finite elements" };
  const isElement = moment === "min" || moment === "max";
  if (isElement && (stats.exactRange || /int|bool/.test(dtype ?? "")) && Number.isInteger(value)) {
    const exact = stats.exactRange?.[moment === "min" ? 0 : 1] ?? BigInt(value).toString();
    return { short: exact, exact };
  }
  const single = isElement && /float(?!64)/.test(dtype ?? "");
  return { short: roundedFloat(value), exact: exactFloat(value, single) };
}

export const isFlawed = (stats: Stats | null | undefined): boolean =>
  Boolean(stats?.nan || stats?.inf);

/** Such as "3 NaN, 1 Inf"; empty for a finite tensor. */
export function nonfiniteText({ nan, inf }: Pick<Stats, "nan" | "inf">): string {
  return [nan > 0 && `${grouped(nan)} NaN`, inf > 0 && `${grouped(inf)} Inf`]
    .filter(Boolean)
    .join(", ");
}
