/** Text widths without touching the DOM, so that a hidden view and 100,000 boxes can be measured. */

export const FONT_FAMILY =
  'Inter, system-ui, -apple-system, "Segoe UI", Roboto, Helvetica, Arial, sans-serif';

/** The same sizes and weights as `.gw-title` and `.gw-note` in picture.css. */
const FONTS = { title: "600 12px", note: "400 11px" } as const;
export type TextStyle = keyof typeof FONTS;

const known: Record<TextStyle, Map<string, number>> = { title: new Map(), note: new Map() };
let ruler: CanvasRenderingContext2D | null | undefined;

function letterWidth(letter: string, style: TextStyle): number {
  let width = known[style].get(letter);
  if (width === undefined) {
    ruler ??= document.createElement("canvas").getContext("2d");
    if (ruler) {
      ruler.font = `${FONTS[style]} ${FONT_FAMILY}`;
      ruler.textRendering = "geometricPrecision";
    }
    width = ruler?.measureText(letter).width ?? 7;
    known[style].set(letter, width);
  }
  return width;
}

export function textWidth(text: string, style: TextStyle): number {
  let width = 0;
  for (const letter of text) width += letterWidth(letter, style);
  return width;
}

/** Cuts the middle out, since generated names differ at their ends. */
export function shorten(text: string, style: TextStyle, room: number): string {
  if (textWidth(text, style) <= room + 0.5) return text;
  const letters = [...text];
  let [head, tail, left] = ["", "", room - letterWidth("…", style)];
  for (let taken = 0; taken < letters.length; taken++) {
    const half = Math.floor(taken / 2);
    const letter = letters[taken % 2 ? letters.length - 1 - half : half] ?? "";
    left -= letterWidth(letter, style);
    if (left < 0) break;
    if (taken % 2) tail = letter + tail;
    else head += letter;
  }
  return head ? `${head}…${tail}` : "";
}
