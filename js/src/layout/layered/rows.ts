/** Puts each part in a row, and finds the chain that should run straight. */

import { at, groupBy } from "../../graph/collections";
import { WALL } from "../../graph/wiring";
import type { Part, Plan } from "../plan";

export interface Rows {
  /** By part, from 1. Row 0 holds the entering ports, and row `count + 1` the leaving ones. */
  of: number[];
  count: number;
  /** The wires of the main chain. */
  main: Set<number>;
}

type Skeleton = { parts: readonly (Pick<Part, "mass"> & Partial<Part>)[]; wires: Plan["wires"] };

export function assignRows(plan: Skeleton): Rows {
  const order = flowOrder(plan);
  const place: number[] = [];
  order.forEach((part, index) => {
    place[part] = index;
  });
  // An edge that closes a cycle counts as if it ran the other way.
  const above = plan.parts.map(() => new Set<number>());
  const below = plan.parts.map(() => new Set<number>());
  const [fed, leaving] = [new Set<number>(), new Set<number>()];
  for (const { from, to, isBack } of plan.wires) {
    if (from.child === WALL) fed.add(to.child);
    else if (to.child === WALL) leaving.add(from.child);
    else if (from.child !== to.child && !isBack) {
      const forward = at(place, from.child) < at(place, to.child);
      const [upper, lower] = forward ? [from.child, to.child] : [to.child, from.child];
      at(above, lower).add(upper);
      at(below, upper).add(lower);
    }
  }

  const row = plan.parts.map(() => 1);
  const rowsOf = (parts: Set<number>) => [...parts].map((part) => at(row, part));
  const earliest = (part: number) => Math.max(0, ...rowsOf(at(above, part))) + 1;
  const pull = (part: number) =>
    at(below, part).size + Number(leaving.has(part)) - at(above, part).size - Number(fed.has(part));
  for (const part of order) row[part] = earliest(part);
  // Side chains sink to where they are read; what gains nothing by that rises again.
  for (const part of order.toReversed()) {
    const readers = rowsOf(at(below, part));
    if (readers.length && pull(part) >= 0) row[part] = Math.min(...readers) - 1;
  }
  for (const part of order) if (pull(part) <= 0) row[part] = earliest(part);

  for (const part of order) {
    if (at(plan.parts, part).mass || at(below, part).size) continue;
    const others = groupBy(
      order.filter((other) => other !== part),
      (other) => at(row, other),
    );
    const roomy = [...others].filter(
      ([index, [only, ...rest]]) =>
        index >= at(row, part) && !rest.length && !at(plan.parts, only ?? part).ports,
    );
    if (roomy.length) row[part] = Math.min(...roomy.map(([index]) => index));
  }

  const used = [...new Set(row)].sort((a, b) => a - b);
  const of = row.map((value) => used.indexOf(value) + 1);
  return { of, count: used.length, main: withoutFans(mainChain(plan, order, of), plan, of) };
}

/** Topological, but for the edges that close cycles. */
function flowOrder({ parts, wires }: Skeleton): number[] {
  const readers = parts.map((): number[] => []);
  const starts: number[] = [];
  const fed = new Set<number>();
  for (const { from, to, isBack } of wires) {
    if (to.child === WALL || (isBack && from.child !== WALL)) continue;
    if (from.child === WALL) starts.push(to.child);
    else {
      at(readers, from.child).push(to.child);
      fed.add(to.child);
    }
  }
  const all = parts.map((_, part) => part);
  const finished: number[] = [];
  const seen = new Set<number>();
  for (const start of [...starts, ...all.filter((part) => !fed.has(part)), ...all]) {
    const stack = seen.has(start) ? [] : [{ part: start, next: 0 }];
    seen.add(start);
    for (let top = stack.at(-1); top; top = stack.at(-1)) {
      const reader = at(readers, top.part)[top.next++];
      if (reader === undefined) {
        finished.push(top.part);
        stack.pop();
      } else if (!seen.has(reader)) {
        seen.add(reader);
        stack.push({ part: reader, next: 0 });
      }
    }
  }
  return finished.reverse();
}

/** A chain that comes in or goes out through the wall is preferred by so much. */
const WALL_MASS = 4;

/** So many parallel branches look best with their fork and their join in the middle. */
const MIN_FAN = 4;

function withoutFans(chain: Set<number>, { wires }: Skeleton, row: number[]): Set<number> {
  const fans = (wire: number, near: "from" | "to", far: "from" | "to") => {
    const { [near]: hub, [far]: tip } = at(wires, wire);
    const branches = wires
      .filter(
        (other) => other[near].child === hub.child && row[other[far].child] === row[tip.child],
      )
      .map((other) => other[far].child);
    return new Set(branches).size >= MIN_FAN;
  };
  return new Set(
    [...chain].filter((wire) => !fans(wire, "from", "to") && !fans(wire, "to", "from")),
  );
}

/** The heaviest path. */
function mainChain({ parts, wires }: Skeleton, order: number[], row: number[]): Set<number> {
  const incoming = parts.map((): number[] => []);
  const exits = new Map<number, number>();
  wires.forEach(({ from, to }, wire) => {
    if (to.child !== WALL) at(incoming, to.child).push(wire);
    else if (!exits.has(from.child)) exits.set(from.child, wire);
  });
  const mass = parts.map(() => 0);
  const via = new Map<number, number>();
  let last = WALL;
  let heaviest = 0;
  for (const part of order) {
    let before = 0;
    for (const wire of at(incoming, part)) {
      const { child } = at(wires, wire).from;
      if (child !== WALL && at(row, child) >= at(row, part)) continue;
      const offered = child === WALL ? WALL_MASS : at(mass, child);
      if (offered <= before) continue;
      before = offered;
      via.set(part, wire);
    }
    mass[part] = before + at(parts, part).mass;
    const total = at(mass, part) + (exits.has(part) ? WALL_MASS : 0);
    // Among equals the first, since the main chain is drawn leftmost.
    if (total > heaviest || (total === heaviest && part < last)) [heaviest, last] = [total, part];
  }
  const chain = new Set<number>();
  const exit = exits.get(last);
  if (exit !== undefined) chain.add(exit);
  for (let wire = via.get(last); wire !== undefined; wire = via.get(at(wires, wire).from.child)) {
    chain.add(wire);
  }
  return chain;
}
