/** The small parts that boxes share: headings, buttons and badges. */

import type { Item } from "../graph";
import type { Heading } from "./faces";
import { GAP, INDENT, LINE } from "./measure";
import type { Stage } from "./stage";
import { shorten, textWidth } from "./text";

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

interface Badge {
  kind: "origin" | "carrier" | "raised" | "dropped" | "hits";
  text: string;
}

function badgesOf({ store, hitCounts }: Stage, item: Item, hidesInside: boolean): Badge[] {
  const badges: Badge[] = [];
  const drawn = store.drawn.value;
  if (hidesInside) {
    const fault = store.faultOf(item);
    const text = item.kind === "group" ? `${fault?.text} origin inside` : `${fault?.text} origin`;
    if (fault)
      badges.push(fault.origin ? { kind: "origin", text } : { kind: "carrier", text: fault.text });
  }
  if (item.kind === "node" && drawn) {
    const { node } = item;
    if (drawn.graph.error?.node === node) badges.push({ kind: "raised", text: "raised" });
    if (node.outputs.some(({ row }) => drawn.numbers.summary(row, "value")?.state === "dropped")) {
      badges.push({ kind: "dropped", text: "not kept" });
    }
  }
  const hits = item.kind === "group" && hitCounts.value.get(item);
  if (hits) badges.push({ kind: "hits", text: `${hits}` });
  return badges;
}

interface BadgesProps {
  stage: Stage;
  item: Item;
  width: number;
  hidesInside: boolean;
}

/** Pills that sit on a box's top edge, from the right. */
export function Badges({ stage, item, width, hidesInside }: BadgesProps) {
  let right = width - 8;
  return (
    <>
      {badgesOf(stage, item, hidesInside).map(({ kind, text }) => {
        const span = textWidth(text, "title") * 0.8 + 11;
        right -= span + 3;
        return (
          <g key={kind} class="gw-badge" data-badge={kind} transform={`translate(${right + 3} -9)`}>
            <rect width={span} height={14} rx={7} />
            <text x={span / 2} y={10.4}>
              {text}
            </text>
          </g>
        );
      })}
    </>
  );
}
