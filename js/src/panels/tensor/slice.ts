/** Which part of a tensor is on show, and how its axes lie on the screen. */

import type { Window } from "../../protocol";

export type Span = Window[number];
export type Index = readonly number[];

export interface Slice {
  /** One per axis. An axis that is not laid out has a span of one element. */
  spans: readonly Span[];
  /** The axes that are laid out: none, columns, rows and columns, or tiles, rows and columns. */
  axes: readonly number[];
}

export interface Position {
  slice: Slice;
  /** The element whose exact number is read out. It is always in the slice. */
  cursor: Index;
}

export const single = (position: number): Span => [position, position + 1, 1];
export const whole = (size: number): Span => [0, size, 1];

export function lengthOf([start, stop, step]: Span): number {
  return Math.max(0, Math.ceil((stop - start) / step));
}

export function spanOf(slice: Slice, axis: number | undefined): Span {
  return slice.spans[axis ?? -1] ?? single(0);
}

/** The entries `from` up to `to` of a span, as a span. */
export function partOf(span: Span, from: number, to: number): Span {
  const [start, , step] = span;
  return [start + from * step, start + (Math.min(to, lengthOf(span)) - 1) * step + 1, step];
}

/** A span over the same range with at most `limit` entries. */
export function thinned(span: Span, limit: number): Span {
  const [start, stop, step] = span;
  return [start, stop, step * Math.max(1, Math.ceil(lengthOf(span) / Math.max(1, limit)))];
}

/** Which entry of a span a position is, or null if it is none of them. */
export function placeIn([start, stop, step]: Span, position: number): number | null {
  const isEntry = position >= start && position < stop && (position - start) % step === 0;
  return isEntry ? (position - start) / step : null;
}

/** Lays out `axes` whole, and holds the others where `at` is. */
export function sliceThrough(shape: Index, axes: readonly number[], at: Index = []): Slice {
  const spans = shape.map((size, axis) =>
    axes.includes(axis) ? whole(size) : single(at[axis] ?? 0),
  );
  return { spans, axes };
}

/** The last two axes longer than one, which are those of the synced preview. */
export function defaultSlice(shape: Index): Slice {
  return sliceThrough(shape, longAxes(shape).slice(-2));
}

export function longAxes(shape: Index): number[] {
  return shape.flatMap((size, axis) => (size > 1 ? [axis] : []));
}

export function withSpan(slice: Slice, axis: number, span: Span): Slice {
  return { ...slice, spans: slice.spans.with(axis, span) };
}

export function contains(slice: Slice, index: Index): boolean {
  return slice.spans.every((span, axis) => placeIn(span, index[axis] ?? -1) !== null);
}

/** The element of the slice that is nearest to `index`. */
export function nearest(slice: Slice, index: Index): Index {
  return slice.spans.map((span, axis) => {
    const [start, , step] = span;
    const place = Math.round(((index[axis] ?? 0) - start) / step);
    return start + step * Math.max(0, Math.min(lengthOf(span) - 1, place));
  });
}

/** The smallest part of the slice that holds both elements. */
export function between(slice: Slice, a: Index, b: Index): Slice {
  const spans = slice.spans.map(([, , step], axis): Span => {
    const ends = [a[axis] ?? 0, b[axis] ?? 0];
    return [Math.min(...ends), Math.max(...ends) + 1, step];
  });
  return { ...slice, spans };
}
