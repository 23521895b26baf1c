/** Where, across the flow, each wire meets its two ends. */

import { at, groupBy } from "../../graph/collections";
import type { Plan } from "../plan";
import { type Grid, portShift, type Slot } from "./grid";

const PIN_GAP = 14;
/** Edges keep off a box's rounded corners. */
const CORNER = 14;

/** By wire. */
export interface Pins {
  from: number[];
  to: number[];
}

export function placePins(plan: Plan, grid: Grid, middles: readonly number[]): Pins {
  const pins: Pins = { from: [], to: [] };
  const wires = plan.wires.map((_, wire) => wire);
  const slotsOf = (wire: number) => at(grid.tracks, wire).slots;
  const slotAt = (wire: number, end: keyof Pins, inward = 0) =>
    at(slotsOf(wire), end === "from" ? inward : slotsOf(wire).length - 1 - inward);

  for (const end of ["from", "to"] as const) {
    for (const wire of wires) {
      const slot = slotAt(wire, end);
      const side = end === "from" ? "leaving" : "entering";
      pins[end][wire] =
        at(middles, slot.id) + (portShift(slot, at(plan.wires, wire)[end], side) ?? 0);
    }
  }
  // On a closed box the pins follow the order of what they lead to, so that edges do not cross.
  for (const [end, other] of [
    ["from", "to"],
    ["to", "from"],
  ] as const) {
    const heading = (wire: number) =>
      slotsOf(wire).length > 2 ? at(middles, slotAt(wire, end, 1).id) : at(pins[other], wire);
    for (const [slot, attached] of groupBy(wires, (wire) => slotAt(wire, end))) {
      if (!slot.part || slot.part.ports || slot.part.isMark) continue;
      const ports = [...groupBy(attached, (wire) => at(plan.wires, wire)[end].port).values()];
      const middle = at(middles, slot.id);
      const wishes = ports.map((sharing) => {
        const lead = sharing.find((wire) => at(grid.tracks, wire).main);
        const sum = sharing.reduce((total, wire) => total + heading(wire), 0);
        return { sharing, heading: lead === undefined ? sum / sharing.length : heading(lead) };
      });
      wishes.sort((a, b) => a.heading - b.heading);
      const alone = wishes.length === 1 && attached.length > 1;
      const headings = alone ? [middle] : wishes.map((wish) => wish.heading);
      spread(headings, slot, middle).forEach((place, index) => {
        for (const wire of at(wishes, index).sharing) pins[end][wire] = place;
      });
    }
  }
  return pins;
}

/** Places on a box's side, in order, each straight under its heading if that is within reach. */
function spread(headings: number[], slot: Slot, middle: number): number[] {
  const reach = slot.breadth / 2 - Math.min(CORNER, slot.breadth / 5);
  const gap = Math.min(PIN_GAP, (2 * reach) / headings.length);
  const aside = headings.length === 1 ? 0 : Math.min(reach, slot.breadth / 4);
  const places = headings.map((heading) =>
    Math.abs(heading - middle) <= reach ? heading : middle + Math.sign(heading - middle) * aside,
  );
  for (let i = 1; i < places.length; i++) {
    places[i] = Math.max(at(places, i), at(places, i - 1) + gap);
  }
  for (let i = places.length - 1; i >= 0; i--) {
    places[i] = Math.min(at(places, i), (places[i + 1] ?? middle + reach + gap) - gap);
  }
  return places;
}
