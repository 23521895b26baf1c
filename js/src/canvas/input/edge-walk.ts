/** Walks along edges with the keyboard, so that each edge of a box can be reached. */

import { type Item, shownAs } from "../../graph";
import type { Scene } from "../../layout";
import { isWithin } from "../../state/emphasis";
import type { Reach } from "../../state/store";

export interface Step {
  from: Item;
  side: Reach;
  to: Item;
  /** The place of `to` among the boxes on that side. */
  index: number;
  count: number;
}

function neighboursOf(scene: Scene, item: Item, side: Reach): Item[] {
  const [near, far] = side === "upstream" ? (["to", "from"] as const) : (["from", "to"] as const);
  const links = scene.tree.links.filter(
    (link) => isWithin(link[near], item) && !isWithin(link[far], item),
  );
  return [...new Set(links.map((link) => shownAs(link[far], scene.open)))];
}

export class EdgeWalk {
  /** By box and side, the edge that was taken last. */
  readonly #taken = new Map<string, number>();
  #last: Step | null = null;

  /** Leaving a box again by the same side takes its next edge. The first time, it goes back. */
  follow(scene: Scene, from: Item, side: Reach): Step | null {
    const neighbours = neighboursOf(scene, from, side);
    const taken = this.#taken.get(`${side} ${from.key}`);
    const back = this.#last?.to === from ? neighbours.indexOf(this.#last.from) : -1;
    return this.#take(from, side, neighbours, taken === undefined ? Math.max(back, 0) : taken + 1);
  }

  /** Another edge in place of the one that led to `at`. */
  change(scene: Scene, at: Item, by: 1 | -1): Step | null {
    if (this.#last?.to !== at) return null;
    const { from, side, index, count } = this.#last;
    return this.#take(from, side, neighboursOf(scene, from, side), index + by + count);
  }

  #take(from: Item, side: Reach, neighbours: Item[], wanted: number): Step | null {
    const index = wanted % neighbours.length;
    const to = neighbours[index];
    if (!to) return null;
    this.#taken.set(`${side} ${from.key}`, index);
    this.#last = { from, side, to, index, count: neighbours.length };
    return this.#last;
  }
}
