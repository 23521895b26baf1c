/** Turns the numbers of a picture into pixels. */

import type { Profile } from "../../protocol";
import type { Theme } from "../../state/store";
import { type ColorScale, colorScale, SPECIAL_COLORS } from "./colors";
import type { Picture } from "./picture";

/** The least and the largest element of each cell of a tile: one list, unless cells pool. */
export type Ends = readonly [lows: readonly number[], highs: readonly number[]];

export interface PaintedTile {
  /** The number that each cell shows. */
  scalars: readonly number[];
  scale: ColorScale;
  /** As 0xRRGGBB. */
  colors: readonly number[];
}

export interface Painted {
  picture: Picture;
  tiles: readonly PaintedTile[];
  hasOwnScales: boolean;
}

export interface Style {
  theme: Theme;
  hasOwnScales: boolean;
  /** Adding a number to all logits changes nothing, so their sign says nothing either. */
  isLogits: boolean;
}

const rgbOf = (color: string) => Number.parseInt(color.slice(1), 16);

export function paint(
  picture: Picture,
  ends: readonly Ends[],
  profile: Profile | null,
  { theme, hasOwnScales, isLogits }: Style,
): Painted {
  const isRgb = picture.colorAxis !== undefined;
  const kind = isRgb ? "brightness" : isLogits ? "rising" : undefined;
  const shared = colorScale([...new Set(ends.flat())], profile, theme, kind);
  const tiles = ends.map(([lows, highs]) => {
    const scale = hasOwnScales ? colorScale([lows, highs], profile, theme, shared.kind) : shared;
    const scalars = lows.map((low, at) => (isRgb ? midway : extreme)(low, highs[at] ?? 0, scale));
    const colors = isRgb
      ? rgbColors(scalars, scale, theme)
      : scalars.map((scalar) => rgbOf(scale.colorOf(scalar)));
    return { scalars, scale, colors };
  });
  return { picture, tiles, hasOwnScales };
}

/** The end that stands out more, so that neither a spike nor a hole is lost. */
function extreme(low: number, high: number, { centre }: ColorScale): number {
  return centre - low > high - centre ? low : high;
}

/** Extremes would fringe every edge of a photograph. NaN and Inf still win. */
function midway(low: number, high: number, scale: ColorScale): number {
  return Number.isFinite(high - low) ? (low + high) / 2 : extreme(low, high, scale);
}

function rgbColors(scalars: readonly number[], scale: ColorScale, theme: Theme): number[] {
  const { low, high } = scale;
  const byte = (scalar: number) =>
    high > low ? Math.round((255 * (scalar - low)) / (high - low)) : 128;
  return Array.from({ length: scalars.length / 3 }, (_, cell) => {
    const channels = scalars.slice(3 * cell, 3 * cell + 3);
    const special = channels.map(scale.specialOf).sort().findLast(Boolean);
    if (special) return rgbOf(SPECIAL_COLORS[theme][special]);
    return channels.reduce((color, scalar) => 256 * color + byte(scalar), 0);
  });
}
