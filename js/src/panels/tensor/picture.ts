/** What a heatmap draws of a slice: no more cells than pixels, in one tile or in many. */

import { MAX_WINDOW_ELEMENTS, type Window } from "../../protocol";
import { scalarOf } from "../../text/digits";
import { elementIn, type Patch } from "./patch";
import { type Plane, planeOf } from "./plane";
import { lengthOf, partOf, type Slice, single, spanOf, thinned, withSpan } from "./slice";

export const TILES_PER_PAGE = 64;
const TILE_GAP = 6;
const MOST_HEIGHT = 176;
const LARGEST_CELL = 28;

export interface Tile {
  /** Where on the tiled axis it lies. */
  position: number;
  plane: Plane;
}

export interface Picture {
  window: Window;
  tiles: Tile[];
  /** The size of one tile on the page. */
  width: number;
  height: number;
  /** How many entries of the slice lie between two drawn ones, down and across. */
  every: readonly [rows: number, columns: number];
}

export const tiledAxis = ({ axes }: Slice) => (axes.length === 3 ? axes[0] : undefined);

export function pictureOf(slice: Slice, room: number, page: number): Picture {
  const tiled = tiledAxis(slice);
  const [rowAxis, columnAxis] = [slice.axes.at(-2), slice.axes.at(-1)];
  const pageSpan = partOf(spanOf(slice, tiled), page * TILES_PER_PAGE, (page + 1) * TILES_PER_PAGE);
  const count = lengthOf(pageSpan);
  const across = Math.max(2, Math.min(8, Math.ceil(Math.sqrt(lengthOf(spanOf(slice, tiled))))));
  const tileSide = Math.floor((room + TILE_GAP) / across) - TILE_GAP;
  const [mostWidth, mostHeight] = tiled === undefined ? [room, MOST_HEIGHT] : [tileSide, tileSide];
  const budget = Math.floor(MAX_WINDOW_ELEMENTS / count);

  let sampled = tiled === undefined ? slice : withSpan(slice, tiled, pageSpan);
  const thin = (axis: number | undefined, limit: number) => {
    if (axis !== undefined) sampled = withSpan(sampled, axis, thinned(spanOf(slice, axis), limit));
    return spanOf(sampled, axis)[2] / spanOf(slice, axis)[2];
  };
  const everyRow = thin(rowAxis, Math.min(mostHeight, Math.floor(Math.sqrt(budget))));
  const rowCount = lengthOf(spanOf(sampled, rowAxis));
  const columnRoom = rowAxis === undefined ? (mostWidth * mostHeight) / 4 : mostWidth;
  const everyColumn = thin(columnAxis, Math.floor(Math.min(columnRoom, budget / rowCount)));

  const length = lengthOf(spanOf(sampled, columnAxis));
  const wrapAt = Math.min(
    mostWidth,
    Math.max(16, 2 ** Math.ceil(Math.log2(Math.sqrt(4 * length)))),
  );
  const tiles = Array.from({ length: count }, (_, at) => {
    const position = pageSpan[0] + at * pageSpan[2];
    const one = tiled === undefined ? sampled : withSpan(sampled, tiled, single(position));
    return { position, plane: planeOf(one, wrapAt) };
  });

  const { rows = 1, columns = 1, wrapped = false } = tiles[0]?.plane ?? {};
  const fullRows = wrapped ? rows : lengthOf(spanOf(slice, rowAxis));
  const fullColumns = wrapped ? columns : lengthOf(spanOf(slice, columnAxis));
  const largest = tiled === undefined ? LARGEST_CELL : tileSide;
  let cellWidth = Math.min(largest, mostWidth / fullColumns);
  let cellHeight = Math.min(largest, mostHeight / fullRows);
  // Cells stay square unless that would leave a sliver.
  if (wrapped || Math.max(fullRows / fullColumns, fullColumns / fullRows) <= 2) {
    cellWidth = cellHeight = Math.min(cellWidth, cellHeight);
  }
  return {
    window: sampled.spans,
    tiles,
    width: Math.max(columns, Math.round(cellWidth * fullColumns)),
    height: Math.max(rows, Math.round(cellHeight * fullRows)),
    every: [everyRow, everyColumn],
  };
}

/** Row by row. The last row of a wrapped axis may be short. */
export function scalarsOf(plane: Plane, patch: Patch): number[] {
  const scalars: number[] = [];
  for (let row = 0; row < plane.rows; row++) {
    for (let column = 0; column < plane.columns; column++) {
      const index = plane.indexAt(row, column);
      const element = index && elementIn(patch, index);
      if (element) scalars.push(scalarOf(element));
    }
  }
  return scalars;
}
