/** A DOT file's colours: as written wherever they can be read, in either theme. */

import type { FrameColors } from "../../layout";

/** Inks beyond these lightnesses would vanish on a light, or on a dark, background. */
const PALE_INK = 0.9;
const DARK_INK = 0.5;
/** The lightness of each theme's background. */
const THEME = { light: 1, dark: 0.1 };
/** The least difference in lightness at which an ink shows on a cluster's fill. */
const LEGIBLE = 0.25;

/** Of a hexadecimal colour, laid over a background of the lightness `behind`. */
function lightness(color: string, behind = 0): number {
  const channels = color.match(/[0-9a-f]{2}/gi) ?? [];
  const [r = 0, g = 0, b = 0, alpha = 1] = channels.map((hex) => Number.parseInt(hex, 16) / 255);
  return alpha * (0.3 * r + 0.59 * g + 0.11 * b) + (1 - alpha) * behind;
}

const mixed = (color: string, other: string, share = 50) =>
  `color-mix(in srgb, ${color} ${share}%, ${other})`;

/** The dark theme only tints a frame with a pale fill, which would glare. */
const isPale = (fill: string) => lightness(fill) >= DARK_INK;

/** A colour for what lies on the view's background, or on clusters with the fills `grounds`. */
export function ink(color: string, grounds?: readonly (string | null)[]): string {
  if (!color.startsWith("#")) return color;
  if (grounds) {
    const inLight = grounds.map((fill) => (fill ? lightness(fill, THEME.light) : THEME.light));
    const inDark = grounds.map((fill) =>
      fill && !isPale(fill) ? lightness(fill, THEME.dark) : THEME.dark,
    );
    return `light-dark(${legible(color, inLight)}, ${legible(color, inDark)})`;
  }
  if (color === "#000000") return "var(--gw-text)";
  const own = lightness(color.slice(0, 7));
  const onLight = own > PALE_INK ? mixed(color, "black") : color;
  return `light-dark(${onLight}, ${own < DARK_INK ? mixed(color, "white") : color})`;
}

/** The colour itself if it shows on all the lightnesses; else the shade of it that shows best. */
function legible(color: string, grounds: number[]): string {
  const own = lightness(color.slice(0, 7));
  const gap = (shade: number) => Math.min(...grounds.map((ground) => Math.abs(ground - shade)));
  if (gap(own) >= LEGIBLE) return color;
  const share = color === "#000000" ? 0.1 : 0.35;
  const shades = [
    { css: mixed(color, "white", 100 * share), value: own * share + 1 - share },
    { css: mixed(color, "white"), value: (own + 1) / 2 },
    { css: mixed(color, "black"), value: own / 2 },
  ];
  return shades.reduce((best, shade) => (gap(shade.value) > gap(best.value) ? shade : best)).css;
}

/** The styles of a frame's body and of its title. They are empty where the theme's own stay. */
export function framePaint(colors: FrameColors | null | undefined) {
  const { fill, stroke, title } = colors ?? {};
  const inDark = fill && (isPale(fill) ? mixed(fill, "var(--gw-surface)", 16) : fill);
  const titleInk = fill ? ink(title ?? "#000000", [fill]) : title && ink(title);
  return {
    body: {
      fill: fill && `light-dark(${fill}, ${inDark})`,
      stroke: stroke && `light-dark(${stroke}, ${mixed(stroke, "white", 60)})`,
    },
    title: titleInk ? { "--ink": titleInk } : {},
  };
}
