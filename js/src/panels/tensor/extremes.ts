/** The least or the largest element of a slice, found window by window. */

import { MAX_WINDOW_ELEMENTS, type NdArray, type Window } from "../../protocol";
import { elementAt, scalarOf } from "../../text/digits";
import { product } from "../../text/quantities";
import { type Index, lengthOf, partOf } from "./slice";

export type End = "min" | "max";

/** Windows that may each be asked for, in the order of their elements. */
export function* piecesOf(window: Window): Generator<Window> {
  const lengths = window.map(lengthOf);
  const axis = lengths.findIndex((length) => length > 1);
  const span = window[axis];
  if (!span || product(lengths) <= MAX_WINDOW_ELEMENTS) {
    yield window;
    return;
  }
  const step = Math.max(1, Math.floor(MAX_WINDOW_ELEMENTS / product(lengths.slice(axis + 1))));
  for (let from = 0; from < lengthOf(span); from += step) {
    yield* piecesOf(window.with(axis, partOf(span, from, from + step)));
  }
}

function indexOf(window: Window, offset: number): Index {
  let rest = offset;
  return window
    .toReversed()
    .map((span) => {
      const place = rest % lengthOf(span);
      rest = Math.floor(rest / lengthOf(span));
      return span[0] + place * span[2];
    })
    .reverse();
}

/** The first element that is drawn as `scalar`. */
export async function findScalar(
  window: Window,
  scalar: number,
  read: (window: Window) => Promise<NdArray>,
): Promise<Index | null> {
  for (const piece of piecesOf(window)) {
    const array = await read(piece);
    for (let offset = 0, count = product(array.shape); offset < count; offset++) {
      const found = scalarOf(elementAt(array, offset));
      if (found === scalar || Object.is(found, scalar)) return indexOf(piece, offset);
    }
  }
  return null;
}

/** The first of equals, as `argmax` has it. Null if no element `counts`. */
export async function findExtreme(
  window: Window,
  end: End,
  read: (window: Window) => Promise<NdArray>,
  counts: (scalar: number) => boolean,
): Promise<Index | null> {
  let best: { size: number | bigint; piece: Window; offset: number } | null = null;
  for (const piece of piecesOf(window)) {
    const array = await read(piece);
    for (let offset = 0, count = product(array.shape); offset < count; offset++) {
      const element = elementAt(array, offset);
      // Doubles cannot tell the largest integers apart.
      const size = element.kind === "integer" ? element.value : scalarOf(element);
      const isBetter: boolean = !best || (end === "min" ? size < best.size : size > best.size);
      if (isBetter && counts(Number(size))) best = { size, piece, offset };
    }
  }
  return best && indexOf(best.piece, best.offset);
}
