/** NumPy's basic indexing, read and written. The text is parsed and never evaluated. */

import { counted } from "../../text/quantities";
import {
  defaultSlice,
  type Index,
  lengthOf,
  type Slice,
  type Span,
  single,
  sliceThrough,
  whole,
} from "./slice";

export type ParsedIndex = { slice: Slice; element: Index | null } | { problem: string };

const INTEGER = /^[+-]?\d+$/;
const MOST_AXES = 3;

/** An index of integers alone gives that `element`, and the plane around it. */
export function parseIndex(text: string, shape: Index): ParsedIndex {
  const inner = text.trim().replace(/^\[(.*)\]$|^\((.*)\)$/s, "$1$2");
  const terms = inner.split(",").map((term) => term.trim().replace("…", "..."));
  if (terms.at(-1) === "") terms.pop();

  const dots = terms.indexOf("...");
  if (dots !== terms.lastIndexOf("...")) return { problem: "An index can have only one “...”." };
  const given = terms.length - (dots < 0 ? 0 : 1);
  if (given > shape.length) {
    return {
      problem: `Too many indices: this tensor has ${counted(shape.length, "axis", "axes")}.`,
    };
  }
  const rest = Array<string>(shape.length - given).fill(":");
  terms.splice(dots < 0 ? given : dots, dots < 0 ? 0 : 1, ...rest);

  const spans: Span[] = [];
  for (const [axis, term] of terms.entries()) {
    const span = parseTerm(term, axis, shape[axis] ?? 0);
    if (typeof span === "string") return { problem: span };
    spans.push(span);
  }

  const axes = spans.flatMap((span, axis) => (lengthOf(span) > 1 ? [axis] : []));
  if (axes.length > MOST_AXES) {
    return { problem: `That leaves ${axes.length} axes. Give one position for all but three.` };
  }
  if (axes.length > 0) return { slice: { spans, axes }, element: null };
  const element = spans.map(([start]) => start);
  return { slice: sliceThrough(shape, defaultSlice(shape).axes, element), element };
}

/** A span, or what is wrong with the term. */
function parseTerm(term: string, axis: number, size: number): Span | string {
  if (INTEGER.test(term)) {
    const position = Number(term);
    if (position >= -size && position < size) return single((position + size) % size);
    return `Index ${term} is out of range for axis ${axis}, of size ${size}.`;
  }
  const fields = term.split(":").map((field) => field.trim());
  const isRange = fields.length === 2 || fields.length === 3;
  if (!isRange || fields.some((field) => field !== "" && !INTEGER.test(field))) {
    return `Cannot read “${term}”. Use integers, ranges such as 2:8, and “...”.`;
  }
  const [from, to, by] = fields;
  const step = by ? Number(by) : 1;
  if (step < 1) return "A step must be 1 or more.";
  const bound = (field: string | undefined, fallback: number) => {
    const position = field ? Number(field) : fallback;
    return Math.max(0, Math.min(size, position < 0 ? position + size : position));
  };
  const span: Span = [bound(from, 0), bound(to, size), Math.min(step, size)];
  return lengthOf(span) > 0 ? span : `“${term}” selects nothing on axis ${axis}, of size ${size}.`;
}

export function sliceText(slice: Slice, shape: Index): string {
  const terms = slice.spans.map(([start, stop, step], axis) => {
    if (!slice.axes.includes(axis)) return String(start);
    const [first, end] = whole(shape[axis] ?? 0);
    return `${start === first ? "" : start}:${stop === end ? "" : stop}${step === 1 ? "" : `:${step}`}`;
  });
  return bracketed(terms);
}

/** The subscript of one element; for a 0-d tensor that is `[()]`. */
export function bracketed(terms: readonly (string | number)[]): string {
  return `[${terms.length > 0 ? terms.join(", ") : "()"}]`;
}
