/** Draws a DOT file's nodes and edges as Graphviz did, in colours that suit either theme. */

import type { Mark } from "../../layout";
import { ink } from "./dot-colors";

const DASHES = { dashed: "5 3", dotted: "1 4" };

/** Graphviz measures text by the metrics of three families alone. */
function family(font: string): string {
  if (/courier|mono|consol/i.test(font)) return '"Courier New", Courier, monospace';
  if (/arial|helvet|sans|verdana|calibri|tahoma/i.test(font)) return "Helvetica, Arial, sans-serif";
  return '"Times New Roman", Times, serif';
}

/** Graphviz has no metrics for these scripts, and leaves them too little room. */
const WIDE_SCRIPT = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}]/u;
const squeezed = ({ text, width }: { text: string; width: number }) =>
  WIDE_SCRIPT.test(text) ? { textLength: width, lengthAdjust: "spacingAndGlyphs" } : {};

export function Marks({ marks }: { marks: readonly Mark[] }) {
  return (
    <g class="gw-marks">
      {marks.map((mark) => {
        const shown = (color: string) => (mark.onFill ? color : ink(color, mark.grounds));
        if (mark.kind === "path") {
          const { stroke, fill, carries } = mark;
          // Arrowheads and dots are filled with their pen, and must change with it.
          const isPlain = fill === stroke;
          const style = {
            stroke: stroke ? (isPlain && carries ? stroke : shown(stroke)) : "none",
            fill: fill ? (isPlain && !carries ? shown(fill) : fill) : "none",
            strokeWidth: mark.strokeWidth,
            strokeDasharray: mark.dash ? DASHES[mark.dash] : "none",
          };
          return <path d={mark.path} style={style} />;
        }
        const style = {
          fill: shown(mark.color),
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
