/** Colours for the elements of a tensor: blue below zero, orange above, the page at zero. */

import type { Profile } from "../../protocol";
import { type Ramp, sample } from "../../state/color/palettes";
import type { Theme } from "../../state/store";

export type Special = "nan" | "inf" | "mask";

export const DIVERGING: Record<Theme, Ramp> = {
  light: ["#14418c", "#3b7fd0", "#94c1ee", "#f6f7f9", "#fbc384", "#ea7d23", "#9c3a06"],
  dark: ["#b4defc", "#4aa0ee", "#23579b", "#20232d", "#8a4716", "#ea8428", "#fed9a0"],
};

/** Off the ramp in hue or lightness. Cells that are large enough also get a mark. */
export const SPECIAL_COLORS: Record<Theme, Record<Special, string>> = {
  light: { nan: "#e018c0", inf: "#0d1017", mask: "#c5cad5" },
  dark: { nan: "#ff4fe0", inf: "#e4e7ee", mask: "#454b5c" },
};

const SHADES = 255;
const QUANTILE = 0.995;
const QUANTILE_SAMPLE = 4096;

export interface ColorScale {
  /** The magnitude at which the colour is strongest. */
  limit: number;
  /** Some elements lie beyond the limit. */
  clipped: boolean;
  hasNegatives: boolean;
  specials: ReadonlySet<Special>;
  specialOf(scalar: number): Special | null;
  colorOf(scalar: number): string;
}

export function isMasked(scalar: number, profile: Profile | null): boolean {
  const masked = profile?.masked;
  return masked ? masked.low <= scalar && scalar <= masked.high : false;
}

/** A few outliers saturate, so that they do not wash out all the rest. */
export function colorScale(
  groups: readonly ArrayLike<number>[],
  profile: Profile | null,
  theme: Theme,
): ColorScale {
  function specialOf(scalar: number): Special | null {
    if (!Number.isFinite(scalar)) return Number.isNaN(scalar) ? "nan" : "inf";
    return isMasked(scalar, profile) ? "mask" : null;
  }

  const specials = new Set<Special>();
  const magnitudes: number[] = [];
  let [largest, hasNegatives] = [0, false];
  for (const group of groups) {
    for (let at = 0; at < group.length; at++) {
      const scalar = group[at] ?? 0;
      const special = specialOf(scalar);
      if (special) specials.add(special);
      if (special || scalar === 0) continue;
      magnitudes.push(Math.abs(scalar));
      largest = Math.max(largest, Math.abs(scalar));
      hasNegatives ||= scalar < 0;
    }
  }
  // An odd stride, so as not to fall in step with a row length.
  const stride = Math.floor(magnitudes.length / QUANTILE_SAMPLE) | 1;
  const sorted = Float64Array.from(magnitudes.filter((_, at) => at % stride === 0)).sort();
  const typical = sorted[Math.floor(QUANTILE * sorted.length)] ?? 0;
  const limit = largest > 1.5 * typical ? typical : largest;

  const shades = Array.from({ length: SHADES }, (_, at) =>
    sample(DIVERGING[theme], at / (SHADES - 1)),
  );
  function colorOf(scalar: number): string {
    const special = specialOf(scalar);
    if (special) return SPECIAL_COLORS[theme][special];
    const signed = scalar === 0 ? 0 : Math.max(-1, Math.min(1, scalar / limit));
    return shades[Math.round(((signed + 1) / 2) * (SHADES - 1))] ?? "#000000";
  }
  return { limit, clipped: limit < largest, hasNegatives, specials, specialOf, colorOf };
}
