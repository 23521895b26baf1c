/** Draws a DOT file's nodes and edges as Graphviz did, in colours that suit either theme. */

import type { Mark } from "../layout";
import type { GraphCluster } from "../protocol";

const DASHES = { dashed: "5 3", dotted: "1 4" };
/** Inks beyond these lightnesses would vanish on a light, or on a dark, background. */
const PALE_INK = 0.9;
const DARK_INK = 0.5;

/** Graphviz measures text by the metrics of three families alone. */
function family(font: string): string {
  if (/courier|mono|consol/i.test(font)) return '"Courier New", Courier, monospace';
  if (/arial|helvet|sans|verdana|calibri|tahoma/i.test(font)) return "Helvetica, Arial, sans-serif";
  return '"Times New Roman", Times, serif';
}

/** A colour for what lies on the view's own background. */
function ink(color: string): string {
  if (color === "#000000") return "var(--gw-text)";
  const channels = color.match(/^#(..)(..)(..)/)?.slice(1);
  if (!channels) return color;
  const [r = 0, g = 0, b = 0] = channels.map((hex) => Number.parseInt(hex, 16) / 255);
  const lightness = 0.3 * r + 0.59 * g + 0.11 * b;
  const mixed = (other: string) => `color-mix(in srgb, ${color} 50%, ${other})`;
  const onLight = lightness > PALE_INK ? mixed("black") : color;
  return `light-dark(${onLight}, ${lightness < DARK_INK ? mixed("white") : color})`;
}

/** Graphviz has no metrics for these scripts, and leaves them too little room. */
const WIDE_SCRIPT = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}]/u;
const squeezed = ({ text, width }: { text: string; width: number }) =>
  WIDE_SCRIPT.test(text) ? { textLength: width, lengthAdjust: "spacingAndGlyphs" } : {};

export function Marks({ marks }: { marks: readonly Mark[] }) {
  const underText = marks.some((mark) => mark.kind === "text" && mark.onFill);
  return (
    <g class="gw-marks">
      {marks.map((mark) => {
        if (mark.kind === "path") {
          // Arrowheads and dots are filled with their pen, and must change with it.
          const inked = mark.fill === mark.stroke && !underText;
          const style = {
            stroke: mark.stroke
              ? underText && mark.stroke === mark.fill
                ? mark.stroke
                : ink(mark.stroke)
              : "none",
            fill: mark.fill ? (inked ? ink(mark.fill) : mark.fill) : "none",
            strokeWidth: mark.strokeWidth,
            strokeDasharray: mark.dash ? DASHES[mark.dash] : "none",
          };
          return <path d={mark.path} style={style} />;
        }
        const style = {
          fill: mark.onFill ? mark.color : ink(mark.color),
          stroke: "none",
          font: `${mark.italic ? "italic" : ""} ${mark.bold ? "bold" : ""} ${mark.fontSize}px ${family(mark.font)}`,
          textDecoration: mark.underline ? "underline" : "none",
          whiteSpace: "pre",
        };
        return (
          <text x={mark.x} y={mark.y} text-anchor={mark.anchor} style={style} {...squeezed(mark)}>
            {mark.text}
          </text>
        );
      })}
    </g>
  );
}

/** The author's colours for a cluster's frame, as CSS; null where the theme's own should stay. */
export function clusterPaint({ dot }: GraphCluster): {
  fill: string | null;
  stroke: string | null;
} {
  const color = (name: string) => {
    const value = dot?.[name];
    // Graphviz's numbered shades, such as `azure2`, are not in CSS; their base colours are.
    const [, known] = (typeof value === "string" && value.match(/^(#\w+|[a-z]+)/i)) || [];
    return known && CSS.supports("color", known) ? known : null;
  };
  const filled = typeof dot?.style === "string" && dot.style.includes("filled");
  const fill = (filled && (color("fillcolor") ?? color("color"))) || color("bgcolor");
  const pen = color("pencolor") ?? color("color");
  // A tint rather than the full colour, so that the theme's text stays readable on it.
  const tint = (share: number) => `color-mix(in srgb, ${fill} ${share}%, var(--gw-surface))`;
  return {
    fill: fill && `light-dark(${tint(45)}, ${tint(16)})`,
    stroke: pen && `light-dark(${pen}, color-mix(in srgb, ${pen} 60%, white))`,
  };
}
