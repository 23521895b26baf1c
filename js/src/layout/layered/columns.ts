/**
 * Asks Graphviz for the order in each row and the positions across the flow. Its DOT holds only
 * anonymous slots and their breadths, so it serves all like groups, whatever their heights.
 */

import { at, groupBy } from "../../graph/collections";
import type { End } from "../../graph/wiring";
import { type Plan, roundUp } from "../plan";
import { portSuffix, portTable } from "../port-table";
import type { Grid, Slot } from "./grid";

const POINTS_PER_INCH = 72;
export const RAIL_GAP = 12;
/** What a box adds to the gap on each side. */
const BOX_MARGIN = 5;
/** Broader grids are scaled down, to stay within Graphviz's limits and its output's precision. */
const MAX_BREADTH = 30_000;
/** Past so many slots Graphviz is told to settle for less. */
const MANY_SLOTS = 700;
/**
 * How hard a step pulls its ends into line: onto or off a rail; between two boxes; the only way
 * out and in, or between a port and a rail; along a rail; along the main chain.
 */
const WEIGHT = { branch: 2, step: 4, chain: 10, rail: 20, main: 60 };

const room = (slot: Slot) => (slot.part ? slot.breadth + 2 * BOX_MARGIN : 0);
const rowsOf = (grid: Grid) => [...groupBy(grid.slots, (slot) => slot.row).values()];

function scaleOf(grid: Grid): number {
  const breadths = rowsOf(grid).map((row) => row.reduce((sum, slot) => sum + room(slot), 0));
  return Math.min(1, MAX_BREADTH / Math.max(1, ...breadths));
}

export function columnsDot(plan: Plan, grid: Grid): string {
  const scale = scaleOf(grid);
  const inches = (points: number) => (Math.max(1, points * scale) / POINTS_PER_INCH).toFixed(4);
  const offset = (along: number) => (along + BOX_MARGIN) * scale;
  const lines = [
    `digraph{splines=none;nodesep=${inches(RAIL_GAP - 2)};`,
    grid.slots.length > MANY_SLOTS ? "nslimit=0.5;mclimit=0.2;" : "",
    `node[shape=box,fixedsize=true,label="",height=0.1,width=${inches(2)}];`,
  ];

  const leaving = groupBy(grid.tracks, ({ slots }) => slots[0]);
  const entering = groupBy(grid.tracks, ({ slots }) => slots.at(-1));
  const weights = new Map<string, number>();
  const named = new Set<Slot>();
  /** Points whose step from the point before is already written. */
  const railed = new Set<Slot>();
  const nameAt = (slot: Slot, end: End | null, side: "entering" | "leaving") => {
    named.add(slot);
    const ports = slot.part?.ports;
    if (!ports || !end) return `${slot.id}`;
    return slot.id + portSuffix(offset(at(ports[side], end.port)), side, "TB");
  };
  // Graphviz starts from the order of the text, so the main chain comes first and stays left.
  const wires = grid.tracks.map((track, wire) => ({ track, ...at(plan.wires, wire) }));
  for (const { track, from, to } of wires.sort((a, b) => +b.track.main - +a.track.main)) {
    for (let step = 1; step < track.slots.length; step++) {
      const [a, b] = [at(track.slots, step - 1), at(track.slots, step)];
      const last = step === track.slots.length - 1;
      if (step > 1 && !last) {
        if (railed.has(b)) continue;
        railed.add(b);
      }
      // A backward wire hangs on its two boxes by edges within their rows.
      const [upper, lower] = track.backward && step > 1 ? [b, a] : [a, b];
      const tail = nameAt(upper, track.backward ? null : from, "leaving");
      const edge = `${tail}->${nameAt(lower, track.backward ? null : to, "entering")}`;
      const sole =
        (step > 1 || leaving.get(a)?.length === 1) && (!last || entering.get(b)?.length === 1);
      let weight = track.slots.length === 2 ? WEIGHT.step : WEIGHT.branch;
      if (track.main) weight = WEIGHT.main;
      else if (step > 1 && !last) weight = WEIGHT.rail;
      else if (sole || !(a.part || b.part)) weight = WEIGHT.chain;
      weights.set(edge, Math.max(weight, weights.get(edge) ?? 0));
    }
  }

  for (const slot of new Set([...named, ...grid.slots])) {
    const ports = slot.part?.ports;
    if (ports) {
      const scaled = { entering: ports.entering.map(offset), leaving: ports.leaving.map(offset) };
      const size = { width: room(slot) * scale, height: 8 };
      lines.push(`${slot.id}[${portTable(size, scaled, "TB")}];`);
    } else lines.push(slot.part ? `${slot.id}[width=${inches(room(slot))}];` : `${slot.id};`);
  }
  // Graphviz hardly ever crosses the edges of a group. With the main ports leftmost, whatever else
  // passes through keeps to the right in every group, and need not change sides at a wall.
  const main = new Map<Slot, number>();
  const chain = grid.tracks.flatMap((track) => (track.main ? [track.slots] : []));
  for (const slots of chain.sort((a, b) => at(a, 0).row - at(b, 0).row)) {
    const stretch = main.get(at(slots, 0)) ?? main.size;
    for (const slot of slots) main.set(slot, stretch);
  }
  for (const [{ id }, stretch] of main) lines.push(`${id}[group=${stretch}];`);
  for (const ports of [grid.inPorts, grid.outPorts]) {
    const first = ports.find((port) => main.has(port));
    for (const port of ports) if (first && port !== first) lines.push(`${first.id}->${port.id};`);
  }
  for (const row of rowsOf(grid)) {
    if (row.length > 1) lines.push(`{rank=same;${row.map((slot) => slot.id).join(";")}}`);
  }
  for (const [edge, weight] of weights) lines.push(`${edge}[weight=${weight}];`);
  return `${lines.join("")}}`;
}

/** The middle of each slot, from Graphviz's `plain` output. */
export function readColumns(grid: Grid, output: string): number[] {
  const scale = scaleOf(grid);
  const middles: number[] = [];
  let origin: number | undefined;
  for (const [, id, x] of output.matchAll(/^node (\d+) (\S+)/gm)) {
    origin ??= Number(x);
    // Even, like the middle of a port's cell, so that a straight edge stays exactly straight.
    const middle = Math.round(((Number(x) - origin) * POINTS_PER_INCH) / scale);
    middles[Number(id)] = roundUp(middle, 2);
  }
  // Rounding, scaling and `nslimit` can each leave neighbours too close.
  for (const row of rowsOf(grid)) {
    let reached = -Infinity;
    for (const slot of row.sort((a, b) => at(middles, a.id) - at(middles, b.id))) {
      const middle = Math.max(at(middles, slot.id), roundUp(reached + room(slot) / 2, 2));
      middles[slot.id] = middle;
      reached = middle + room(slot) / 2 + RAIL_GAP / 2;
    }
  }
  return middles;
}
