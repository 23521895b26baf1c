/** What a heatmap draws of a slice: no more cells than pixels, in one tile or in many. */

import { MAX_WINDOW_ELEMENTS, type Window } from "../../protocol";
import { scalarOf } from "../../text/digits";
import { elementIn, type Patch } from "./patch";
import { type Plane, planeOf } from "./plane";
import {
  type Index,
  lengthOf,
  partOf,
  type Slice,
  single,
  spanOf,
  thinned,
  whole,
  withSpan,
} from "./slice";

export const TILES_PER_PAGE = 64;
const TILE_GAP = 6;
const LARGEST_CELL = 28;
const COLORS = 3;

export interface Room {
  width: number;
  /** For a single picture. Tiles take as many lines as they need. */
  height: number;
  /** The cells are pixels, and stay square however long the picture is. */
  isImage?: boolean;
  /** The axis whose three entries are drawn as red, green and blue. */
  colorAxis?: number | undefined;
}

export interface Tile {
  /** Where on the tiled axis it lies. */
  position: number;
  plane: Plane;
}

export interface Picture {
  /** All that it stands for. */
  window: Window;
  /** Per axis, how many entries of the window one cell pools. */
  blocks: readonly number[];
  /** The first element of each cell. */
  cells: Window;
  colorAxis: number | undefined;
  tiles: Tile[];
  /** The size of one tile on the page. */
  width: number;
  height: number;
}

export const tiledAxis = ({ axes }: Slice) => (axes.length === 3 ? axes[0] : undefined);
export const isPooled = ({ blocks }: Picture) => blocks.some((block) => block > 1);

export function pictureOf(slice: Slice, room: Room, page: number): Picture {
  const { colorAxis } = room;
  const tiled = tiledAxis(slice);
  const [rowAxis, columnAxis] = [slice.axes.at(-2), slice.axes.at(-1)];
  const pageSpan = partOf(spanOf(slice, tiled), page * TILES_PER_PAGE, (page + 1) * TILES_PER_PAGE);
  const count = lengthOf(pageSpan);
  const across = Math.max(2, Math.min(8, Math.ceil(Math.sqrt(lengthOf(spanOf(slice, tiled))))));
  const tileSide = Math.floor((room.width + TILE_GAP) / across) - TILE_GAP;
  const [mostWidth, mostHeight] =
    tiled === undefined ? [room.width, room.height] : [tileSide, tileSide];
  const budget = Math.floor(MAX_WINDOW_ELEMENTS / count / (colorAxis === undefined ? 1 : COLORS));

  let drawn = tiled === undefined ? slice : withSpan(slice, tiled, pageSpan);
  if (colorAxis !== undefined) drawn = withSpan(drawn, colorAxis, whole(COLORS));
  const window = drawn.spans;
  const [fullRows, fullColumns] = [rowAxis, columnAxis].map((axis) =>
    lengthOf(spanOf(slice, axis)),
  ) as [number, number];
  const isSquare = room.isImage || Math.max(fullRows / fullColumns, fullColumns / fullRows) <= 2;
  const largest = tiled === undefined ? Math.max(LARGEST_CELL, mostHeight / 8) : tileSide;
  function sizeOf(rows: number, columns: number, keepsSquare: boolean) {
    const [down, along] = [mostHeight / rows, mostWidth / columns];
    const fit = (cell: number) => Math.min(largest, keepsSquare ? Math.min(down, along) : cell);
    return [fit(along) * columns, fit(down) * rows].map((side) => Math.max(1, Math.round(side)));
  }
  const thin = (axis: number | undefined, limit: number) => {
    if (axis !== undefined) drawn = withSpan(drawn, axis, thinned(spanOf(slice, axis), limit));
    return lengthOf(spanOf(drawn, axis));
  };

  let [width = 1, height = 1] = sizeOf(fullRows, fullColumns, isSquare);
  let wrapAt = 1;
  if (rowAxis === undefined) {
    const length = thin(columnAxis, Math.floor(Math.min((mostWidth * mostHeight) / 4, budget)));
    wrapAt = Math.min(mostWidth, Math.max(16, 2 ** Math.ceil(Math.log2(Math.sqrt(4 * length)))));
    [width = 1, height = 1] = sizeOf(Math.ceil(length / wrapAt), Math.min(length, wrapAt), true);
  } else {
    const rows = thin(rowAxis, Math.min(height, Math.floor(Math.sqrt(budget))));
    thin(columnAxis, Math.min(width, Math.floor(budget / rows)));
  }
  const tiles = Array.from({ length: count }, (_, at) => {
    const position = pageSpan[0] + at * pageSpan[2];
    const one = tiled === undefined ? drawn : withSpan(drawn, tiled, single(position));
    return { position, plane: planeOf(one, wrapAt) };
  });
  const blocks = window.map(([, , step], axis) => spanOf(drawn, axis)[2] / step);
  return { window, blocks, cells: drawn.spans, colorAxis, tiles, width, height };
}

/** The elements that the cell around `index` pools. */
export function blockAround({ window, cells, colorAxis }: Picture, index: Index): Window {
  return cells.map(([start, stop, stride], axis) => {
    const position = index[axis] ?? 0;
    if (axis === colorAxis) return single(position);
    const first = position - ((position - start) % stride);
    return [first, Math.min(stop, first + stride), window[axis]?.[2] ?? 1];
  });
}

/** Row by row; with a `colorAxis`, three for each cell. A wrapped axis may end mid-row. */
export function scalarsOf(plane: Plane, patch: Patch, colorAxis?: number): number[] {
  const scalars: number[] = [];
  function add(index: Index) {
    const element = elementIn(patch, index);
    if (element) scalars.push(scalarOf(element));
  }
  for (let row = 0; row < plane.rows; row++) {
    for (let column = 0; column < plane.columns; column++) {
      const index = plane.indexAt(row, column);
      if (index && colorAxis === undefined) add(index);
      else if (index) for (let at = 0; at < COLORS; at++) add(index.with(colorAxis ?? 0, at));
    }
  }
  return scalars;
}
