/** The small parts that boxes share: headings, buttons and rings. */

import type { Size } from "../../layout";
import type { Heading } from "./labels";
import { GAP, INDENT, LINE } from "./measure";
import { shorten, textWidth } from "./text-width";

export const BASELINE = 18;

/** The title gets the room that it needs; the subtitle gets the rest. */
export function HeadingText({ title, subtitle, room }: Heading & { room: number }) {
  const shown = shorten(title, "title", room);
  const rest = shorten(subtitle, "note", room - textWidth(shown, "title") - GAP);
  return (
    <text class="gw-title" x={INDENT} y={BASELINE}>
      {shown}
      {rest && (
        <tspan class="gw-note" dx={GAP - textWidth(" ", "note")}>
          {` ${rest}`}
        </tspan>
      )}
    </text>
  );
}

const GLYPHS = {
  right: "M-1.5-3.5L2 0l-3.5 3.5",
  down: "M-3.5-1.5L0 2l3.5-3.5",
  up: "M-3.5 1.5L0-2l3.5 3.5",
  info: "M0-5.5a5.5 5.5 0 1 0 .01 0M0-.2v2.7M0-2.6v.1",
} as const;

interface GlyphButtonProps {
  glyph: keyof typeof GLYPHS;
  action: "toggle" | "expand" | "select";
  hint: string;
  x: number;
  y?: number;
  /** For `data-cluster-toggle`. */
  path?: string | undefined;
}

/** For the pointer only: the keyboard does the same through the box itself. */
export function GlyphButton({ glyph, action, hint, x, y = LINE / 2, path }: GlyphButtonProps) {
  return (
    <g
      class="gw-glyph"
      transform={`translate(${x} ${y})`}
      data-action={action}
      data-cluster-toggle={path}
    >
      <title>{hint}</title>
      <rect x={-9} y={-9} width={18} height={18} rx={5} />
      <path d={GLYPHS[glyph]} />
    </g>
  );
}

/** Shows when the box is selected, next to the selection, or a hit of the search. */
export function Ring({ width, height, radius }: Size & { radius: number }) {
  return (
    <rect class="gw-ring" x={-2} y={-2} width={width + 4} height={height + 4} rx={radius + 2} />
  );
}
