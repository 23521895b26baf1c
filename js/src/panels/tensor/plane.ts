/** A slice as rows and columns. One long axis wraps into rows, as text does. */

import type { Window } from "../../protocol";
import { type Index, lengthOf, partOf, placeIn, type Slice, spanOf, withSpan } from "./slice";

export interface Cell {
  row: number;
  column: number;
}

export interface Plane {
  rows: number;
  columns: number;
  wrapped: boolean;
  /** Null outside the plane, and past the end of a wrapped axis. */
  indexAt(row: number, column: number): Index | null;
  cellOf(index: Index): Cell | null;
  /** The window that covers the cells from `first` up to, but not including, `end`. */
  windowOf(first: Cell, end: Cell): Window;
  rowLabel(row: number): string;
  columnLabel(column: number): string;
}

export function planeOf(slice: Slice, wrapAt: number): Plane {
  const [rowAxis, columnAxis] = [slice.axes.at(-2), slice.axes.at(-1)];
  return rowAxis === undefined || columnAxis === undefined
    ? wrappedPlane(slice, columnAxis, wrapAt)
    : matrixPlane(slice, rowAxis, columnAxis);
}

function matrixPlane(slice: Slice, rowAxis: number, columnAxis: number): Plane {
  const [down, across] = [spanOf(slice, rowAxis), spanOf(slice, columnAxis)];
  const [rows, columns] = [lengthOf(down), lengthOf(across)];
  const corner = slice.spans.map(([start]) => start);
  return {
    rows,
    columns,
    wrapped: false,
    indexAt(row, column) {
      if (row < 0 || row >= rows || column < 0 || column >= columns) return null;
      const index = [...corner];
      index[rowAxis] = down[0] + row * down[2];
      index[columnAxis] = across[0] + column * across[2];
      return index;
    },
    cellOf(index) {
      const row = placeIn(down, index[rowAxis] ?? -1);
      const column = placeIn(across, index[columnAxis] ?? -1);
      return row === null || column === null ? null : { row, column };
    },
    windowOf: (first, end) =>
      slice.spans
        .with(rowAxis, partOf(down, first.row, end.row))
        .with(columnAxis, partOf(across, first.column, end.column)),
    rowLabel: (row) => String(down[0] + row * down[2]),
    columnLabel: (column) => String(across[0] + column * across[2]),
  };
}

function wrappedPlane(slice: Slice, axis: number | undefined, wrapAt: number): Plane {
  const span = spanOf(slice, axis);
  const [start, , step] = span;
  const length = lengthOf(span);
  const columns = Math.max(1, Math.min(length, wrapAt));
  const rows = Math.ceil(length / columns);
  const corner = slice.spans.map(([first]) => first);
  return {
    rows,
    columns,
    wrapped: true,
    indexAt(row, column) {
      const place = row * columns + column;
      if (row < 0 || column < 0 || column >= columns || place >= length) return null;
      return axis === undefined ? corner : corner.with(axis, start + place * step);
    },
    cellOf(index) {
      const place = axis === undefined ? 0 : placeIn(span, index[axis] ?? -1);
      return place === null ? null : { row: Math.floor(place / columns), column: place % columns };
    },
    windowOf(first, end) {
      if (axis === undefined) return slice.spans;
      return withSpan(slice, axis, partOf(span, first.row * columns, end.row * columns)).spans;
    },
    rowLabel: (row) => (axis === undefined ? "" : String(start + row * columns * step)),
    columnLabel: (column) => (axis === undefined ? "" : `+${column * step}`),
  };
}
