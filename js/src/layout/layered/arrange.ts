/**
 * Turns a grid and its columns into boxes and curves. Edges run straight through the rows and bend
 * only in the gaps between them, so none can cross a box. Coordinates are `across` and `along` the
 * flow until the last step, so that one method serves all four directions.
 */

import { at } from "../../graph/collections";
import type { Engine } from "../engine/engine";
import type { Arrangement, Plan, Route } from "../plan";
import {
  boundsOf,
  isReversed,
  isTerminal,
  isVertical,
  PADDING,
  pointText,
  roundUp,
  TITLE_CLEARANCE,
} from "../plan";
import type { Point } from "../scene";
import { columnsDot, RAIL_GAP, readColumns } from "./columns";
import { buildGrid, type Grid, type Slot, type Track } from "./grid";
import { type Pins, placePins } from "./pins";

export const ROW_GAP = 24;
/** Above and below a row of nothing but marks, where edges run straight. */
export const MARK_GAP = { above: 7, below: 15 };
const MAX_EXTRA_GAP = 56;
const ARROW = { length: 7, halfWidth: 3.5 };
/** Rows whose boxes differ by more are aligned at an edge, not centred. */
const CENTRING_LIMIT = 80;

type ToScreen = (across: number, along: number) => Point;

interface Band {
  top: number;
  bottom: number;
}

export async function arrangeLayered(
  plan: Plan,
  engine: Engine,
  signal: AbortSignal,
): Promise<Arrangement> {
  const grid = buildGrid(plan);
  let middles: number[] = [];
  if (grid.slots.length) {
    const dot = columnsDot(plan, grid);
    middles = readColumns(grid, (await engine.render({ dot, format: "plain" }, signal)).output);
  }
  alignExit(grid, middles);
  return arrange(plan, grid, middles);
}

/** The main chain leaves in line with where it came in, or a stack of blocks would be a staircase. */
function alignExit(grid: Grid, middles: number[]): void {
  const main = new Set(grid.tracks.flatMap((track) => (track.main ? track.slots : [])));
  const [entry, exit] = [grid.inPorts, grid.outPorts].map((ports) =>
    ports.length === 1 ? ports[0] : ports.find((port) => main.has(port)),
  );
  if (!entry || !exit) return;
  const others = grid.outPorts.filter((port) => port !== exit);
  let reached = at(middles, entry.id);
  middles[exit.id] = reached;
  for (const { id } of others.sort((a, b) => at(middles, a.id) - at(middles, b.id))) {
    reached = Math.max(at(middles, id), reached + RAIL_GAP);
    middles[id] = reached;
  }
}

function arrange(plan: Plan, grid: Grid, columns: number[]): Arrangement {
  const vertical = isVertical(plan.direction);
  const { middles, breadth } = fitAcross(plan, grid, columns);
  const pins = placePins(plan, grid, middles);
  const crossings = grid.tracks.map((track, wire) => acrossOf(track, wire, middles, pins));
  const { bands, length } = fitAlong(plan, grid, crossings);
  const toScreen: ToScreen = (across, along) => {
    const flow = isReversed(plan.direction) ? length - along : along;
    return vertical ? { x: across, y: flow } : { x: flow, y: across };
  };

  const fed = new Set(grid.tracks.map((track) => track.slots.at(-1)));
  const extent = (slot: Slot): Band => {
    if (!slot.part) return slot.row ? { top: length, bottom: length } : { top: 0, bottom: 0 };
    const band = at(bands, slot.row);
    const slack = band.bottom - band.top - slot.length;
    const drop = slack <= CENTRING_LIMIT ? Math.floor(slack / 2) : fed.has(slot) ? 0 : slack;
    return { top: band.top + drop, bottom: band.top + drop + slot.length };
  };
  const places = plan.parts.map(({ width, height }, index) => {
    const slot = at(grid.slots, index);
    const side = at(middles, index) - slot.breadth / 2;
    const { x, y } = toScreen(side, extent(slot)[isReversed(plan.direction) ? "bottom" : "top"]);
    return { x, y, width, height, marks: null };
  });
  const routes = grid.tracks.map((track, wire) => {
    const span = {
      top: extent(at(track.slots, 0)).bottom,
      bottom: extent(at(track.slots, track.slots.length - 1)).top,
    };
    const pointed = isTerminal(plan, at(plan.wires, wire).to) && !track.slots.at(-1)?.part?.isMark;
    return route(track, at(crossings, wire), span, bands, pointed, toScreen);
  });
  const offsets = (ports: Slot[]) => ports.map((slot) => at(middles, slot.id));
  return {
    width: vertical ? breadth : length,
    height: vertical ? length : breadth,
    places,
    routes,
    ports: { entering: offsets(grid.inPorts), leaving: offsets(grid.outPorts) },
    marks: null,
  };
}

/** Moves the columns into the frame, and the ports clear of the title. */
function fitAcross({ header, direction }: Plan, grid: Grid, columns: number[]) {
  const sides = grid.slots.flatMap(({ id, breadth }) =>
    [-breadth / 2, breadth / 2].map((half) => ({ x: at(columns, id) + half, y: 0 })),
  );
  const { x: left, width: content } = boundsOf(sides.length ? sides : [{ x: 0, y: 0 }]);
  let before = header ? PADDING : 0;
  let after = before;
  if (header && isVertical(direction)) {
    before = after = Math.max(PADDING, (header.width - content) / 2);
    for (const { id } of direction === "TB" ? grid.inPorts : grid.outPorts) {
      before = Math.max(before, header.width + TITLE_CLEARANCE - (at(columns, id) - left));
    }
    after = Math.max(after, Math.min(before, 3 * PADDING));
  } else if (header) before = header.height + PADDING / 2;
  const shift = roundUp(before - left, 2);
  const middles = columns.map((column) => column + shift);
  return { middles, breadth: roundUp(shift + left + content + after, 4) };
}

function acrossOf({ slots }: Track, wire: number, middles: number[], pins: Pins): number[] {
  const rail = slots.slice(1, -1).map((slot) => at(middles, slot.id));
  return [at(pins.from, wire), ...rail, at(pins.to, wire)];
}

/** The row above the gap in which a track takes this step. */
const gapOf = (slots: Slot[], step: number, backward: boolean) =>
  at(slots, step - 1).row - (backward && step > 1 ? 1 : 0);

/** A gap grows with the widest sideways swing of an edge in it, so that no curve lies flat. */
export const gapFor = (swing: number) =>
  ROW_GAP + Math.round(Math.min(MAX_EXTRA_GAP, Math.max(0, swing) / 9));

/** Stacks the rows. */
function fitAlong({ header, direction }: Plan, grid: Grid, crossings: number[][]) {
  const lengths = new Array<number>(grid.rowCount).fill(0);
  for (const slot of grid.slots) lengths[slot.row] = Math.max(at(lengths, slot.row), slot.length);
  /** By the row above the gap; -1 where no edge enters it. */
  const swings = lengths.map(() => -1);
  grid.tracks.forEach(({ slots, backward }, wire) => {
    const across = at(crossings, wire);
    for (let step = 1; step < slots.length; step++) {
      const gap = gapOf(slots, step, backward);
      swings[gap] = Math.max(at(swings, gap), Math.abs(at(across, step) - at(across, step - 1)));
    }
  });

  const boxRows = new Set(grid.slots.flatMap(({ row, part }) => (part && !part.isMark ? row : [])));
  const bands: Band[] = [];
  const lastGap = grid.rowCount - 2;
  let reached = header && direction === "TB" ? header.height - PADDING / 2 : 0;
  lengths.forEach((length, row) => {
    bands.push({ top: reached, bottom: reached + length });
    reached += length;
    if (row > lastGap) return;
    const swing = at(swings, row);
    const atWall = row === 0 || row === lastGap;
    if (atWall && swing < 2) reached += header ? PADDING : 0;
    else if (swing < 2 && !boxRows.has(row + 1)) reached += MARK_GAP.above;
    else if (swing < 2 && !boxRows.has(row)) reached += MARK_GAP.below;
    else reached += gapFor(swing);
  });
  if (header && direction === "BT") reached += header.height - PADDING / 2;
  const titled = header && !isVertical(direction) ? header.width : 0;
  return { bands, length: Math.ceil(Math.max(reached, titled)) };
}

function route(
  { slots, backward }: Track,
  across: number[],
  span: Band,
  bands: Band[],
  pointed: boolean,
  toScreen: ToScreen,
): Route {
  const points: Point[] = [];
  const text = (a: number, b: number) => {
    const point = toScreen(a, b);
    points.push(point);
    return pointText(point);
  };
  const tip = at(across, across.length - 1);
  const stop = span.bottom - (pointed ? ARROW.length - 1 : 0);
  let path = `M${text(at(across, 0), span.top)}`;
  for (let step = 1; step < slots.length; step++) {
    const [from, to] = [at(across, step - 1), at(across, step)];
    if (from === to) continue;
    const last = step === slots.length - 1;
    const gap = gapOf(slots, step, backward);
    const top = at(bands, gap).bottom;
    const bottom = Math.min(at(bands, gap + 1).top, last ? stop : Infinity);
    const pull = (bottom - top) * 0.62;
    // Each end of the bend lies on the gap's upper or lower side, and points into the gap.
    const [start, out] = backward && step > 1 ? [bottom, bottom - pull] : [top, top + pull];
    const [end, into] = backward && !last ? [top, top + pull] : [bottom, bottom - pull];
    path += `L${text(from, start)}C${text(from, out)} ${text(to, into)} ${text(to, end)}`;
  }
  path += `L${text(tip, stop)}`;
  const base = span.bottom - ARROW.length;
  const arrow = pointed
    ? `M${text(tip, span.bottom)}L${text(tip - ARROW.halfWidth, base)}L${text(tip + ARROW.halfWidth, base)}Z`
    : null;
  const [start, end] = [at(points, 0), toScreen(tip, span.bottom)];
  return { path, start, end, bounds: boundsOf(points, 2), arrow, marks: null };
}
