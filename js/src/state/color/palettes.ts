/** Colours that stay apart under the common kinds of colour blindness. */

import type { Theme } from "../store";

/** Okabe and Ito's set, with a darker yellow, a grey, and brown for vermilion: red means a fault. */
export const CATEGORY_COLORS = [
  "#0072b2",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#56b4e9",
  "#9a6232",
  "#cfc22b",
  "#8d96a8",
] as const;

/** For what has no place on a ramp. */
export const OFF_SCALE = { flawed: "#f7a8e8", zero: "#b6bdca" } as const;

/** Stops from low to high, whose lightness runs one way. */
export type Ramp = readonly string[];

const VIRIDIS: Ramp = ["#440154", "#443983", "#31688e", "#21918c", "#35b779", "#90d743", "#fde725"];

/** `magnitude` makes both ends stand out; `alarm` fades its low end into the page. */
export const RAMPS: Record<"magnitude" | "alarm", Record<Theme, Ramp>> = {
  magnitude: { light: VIRIDIS, dark: VIRIDIS },
  alarm: {
    light: ["#ffffff", "#fff6e3", "#fee7bd", "#fdcb8d", "#f79157", "#d4423f", "#80123f"],
    dark: ["#20232d", "#2e2440", "#472658", "#722c64", "#b93f58", "#f17c3a", "#fcdf6b"],
  },
};

const channels = (hex: string) => [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));

/** The colour at `position`, from 0 to 1. */
export function sample(ramp: Ramp, position: number): string {
  const scaled = Math.min(1, Math.max(0, position)) * (ramp.length - 1);
  const index = Math.min(Math.floor(scaled), ramp.length - 2);
  const [from = [], to = []] = ramp.slice(index, index + 2).map(channels);
  const mixed = from.map((low, at) => Math.round(low + ((to[at] ?? low) - low) * (scaled - index)));
  return `#${mixed.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;
}

/** Black or white, whichever has the higher contrast on `background`. */
export function inkOn(background: string): string {
  const [red = 0, green = 0, blue = 0] = channels(background).map((byte) => (byte / 255) ** 2.2);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.19 ? "#0d1017" : "#ffffff";
}
