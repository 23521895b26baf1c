/** Colours for the elements of a tensor: blue below zero, orange above, the page at zero. */

import { cached } from "../../graph/collections";
import { isMasked, type Profile } from "../../protocol";
import { type Ramp, sample } from "../../state/color/palettes";
import type { Theme } from "../../state/store";

export type Special = "nan" | "inf" | "mask";

export const DIVERGING: Record<Theme, Ramp> = {
  light: ["#14418c", "#3b7fd0", "#94c1ee", "#f6f7f9", "#fbc384", "#ea7d23", "#9c3a06"],
  dark: ["#b4defc", "#4aa0ee", "#23579b", "#20232d", "#8a4716", "#ea8428", "#fed9a0"],
};

/** For numbers to which zero means nothing, from the least to the largest. Its hue claims no sign. */
const RISING: Record<Theme, Ramp> = {
  light: ["#f6f7f9", "#b5e0d3", "#3fa796", "#0b4f4a"],
  dark: ["#20232d", "#1d5f5a", "#3fb5a2", "#cdf5e9"],
};
const BRIGHTNESS: Ramp = ["#000000", "#ffffff"];

/** Off the ramp in hue or lightness. Cells that are large enough also get a mark. */
export const SPECIAL_COLORS: Record<Theme, Record<Special, string>> = {
  light: { nan: "#e018c0", inf: "#0d1017", mask: "#c5cad5" },
  dark: { nan: "#ff4fe0", inf: "#e4e7ee", mask: "#454b5c" },
};

const SHADES = 255;
const QUANTILE = 0.995;
const QUANTILE_SAMPLE = 4096;

export interface ColorScale {
  kind: ScaleKind;
  /** The numbers at the ends of the key, and its colours. */
  low: number;
  high: number;
  stops: Ramp;
  /** Some elements lie beyond that end. */
  clipsLow: boolean;
  clipsHigh: boolean;
  /** The number that stands out least. */
  centre: number;
  specials: ReadonlySet<Special>;
  specialOf(scalar: number): Special | null;
  colorOf(scalar: number): string;
}

type Range = Omit<ColorScale, "kind" | "specials" | "specialOf" | "colorOf"> & {
  ramp: Ramp;
  /** Where on the ramp a number lies, from 0 to 1. */
  placeOf(scalar: number): number;
};

const RANGES = { signed: aroundZero, rising, brightness };
const shadesByRamp = new Map<Ramp, string[]>();

/** signed: around zero. rising: from the least to the largest. brightness: of an image's colours. */
export type ScaleKind = "signed" | "rising" | "brightness";

/** Left out, the kind is `rising` for numbers that are all negative, and otherwise `signed`. */
export function colorScale(
  groups: readonly ArrayLike<number>[],
  profile: Profile | null,
  theme: Theme,
  wanted?: ScaleKind,
): ColorScale {
  function specialOf(scalar: number): Special | null {
    if (!Number.isFinite(scalar)) return Number.isNaN(scalar) ? "nan" : "inf";
    return isMasked(scalar, profile) ? "mask" : null;
  }

  const specials = new Set<Special>();
  const magnitudes: number[] = [];
  let [least, most] = [Infinity, -Infinity];
  for (const group of groups) {
    for (let at = 0; at < group.length; at++) {
      const scalar = group[at] ?? 0;
      const special = specialOf(scalar);
      if (special) specials.add(special);
      else [least, most] = [Math.min(least, scalar), Math.max(most, scalar)];
      if (!special && scalar !== 0) magnitudes.push(Math.abs(scalar));
    }
  }
  if (least > most) least = most = 0;

  const kind = wanted ?? (least < most && most < 0 ? "rising" : "signed");
  const { ramp, placeOf, ...range } = RANGES[kind](least, most, magnitudes, theme);
  const shades = cached(shadesByRamp, ramp, () =>
    Array.from({ length: SHADES }, (_, at) => sample(ramp, at / (SHADES - 1))),
  );
  function colorOf(scalar: number): string {
    const special = specialOf(scalar);
    if (special) return SPECIAL_COLORS[theme][special];
    const place = Math.max(0, Math.min(1, placeOf(scalar)));
    return shades[Math.round(place * (SHADES - 1))] ?? "#000000";
  }
  return { ...range, kind, specials, specialOf, colorOf };
}

/** The magnitude that all but a few outliers stay within. */
function typical(magnitudes: readonly number[]): number {
  // An odd stride, so as not to fall in step with a row length.
  const stride = Math.floor(magnitudes.length / QUANTILE_SAMPLE) | 1;
  const sorted = Float64Array.from(magnitudes.filter((_, at) => at % stride === 0)).sort();
  return sorted[Math.floor(QUANTILE * sorted.length)] ?? 0;
}

/** A few outliers saturate, so that they do not wash out all the rest. */
function aroundZero(least: number, most: number, magnitudes: number[], theme: Theme): Range {
  const [largest, usual] = [Math.max(-least, most), typical(magnitudes)];
  const limit = largest > 1.5 * usual ? usual : largest;
  const ramp = DIVERGING[theme];
  const middle = Math.floor(ramp.length / 2);
  return {
    low: least < 0 ? -limit : 0,
    high: most > 0 ? limit : 0,
    stops: ramp.slice(least < 0 ? 0 : middle, most > 0 ? undefined : middle + 1),
    clipsLow: least < -limit,
    clipsHigh: most > limit,
    centre: 0,
    ramp,
    placeOf: (scalar) => (scalar === 0 ? 0.5 : (scalar / limit + 1) / 2),
  };
}

/** Of negative numbers, such as log-probabilities, a few very low ones saturate. */
function rising(least: number, most: number, magnitudes: number[], theme: Theme): Range {
  const usual = most < 0 ? -typical(magnitudes) : least;
  const clipsLow = usual < most && most - least > 1.5 * (most - usual);
  return { ...between(clipsLow ? usual : least, most, RISING[theme]), clipsLow };
}

/** Numbers from 0 to 1 are taken for the colours themselves. Others are stretched. */
function brightness(least: number, most: number): Range {
  return least >= 0 && most <= 1 ? between(0, 1, BRIGHTNESS) : between(least, most, BRIGHTNESS);
}

function between(low: number, high: number, ramp: Ramp): Range {
  return {
    low,
    high,
    stops: ramp,
    clipsLow: false,
    clipsHigh: false,
    centre: low / 2 + high / 2,
    ramp,
    placeOf: (scalar) => (high > low ? (scalar - low) / (high - low) : 0.5),
  };
}
