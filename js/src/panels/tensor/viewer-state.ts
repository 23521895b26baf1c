/** The user's choices in the inspector. They outlast a selection, a step and new numbers. */

import { type Signal, signal } from "@preact/signals";
import { cached } from "../../graph/collections";
import { oncePer } from "../../graph/memo";
import type { Meaning, Part } from "../../protocol";
import type { Store } from "../../state/store";
import type { Measure } from "../history/series";
import { openingOf } from "./meaning";
import type { Index, Position } from "./slice";
import type { Side } from "./sources";

class ViewerState {
  readonly part = signal<Part>("value");
  /** Whether a fused attention op shows its maps for its value; null, if they can be had. */
  readonly attention = signal<boolean | null>(null);
  readonly side = signal<Side>("b");
  /** Whether the grid shows every digit; null leaves it to the tensor's size. */
  readonly allDigits = signal<boolean | null>(null);
  /** Whether the histogram is logarithmic; null leaves it to how peaked that is. */
  readonly logCounts = signal<boolean | null>(null);
  readonly rgb = signal(true);
  readonly ownScales = signal(true);
  readonly tokensAsText = signal(true);
  readonly isEditing = signal(false);
  readonly editsSlice = signal(true);
  /** As typed. */
  readonly factor = signal("2");
  readonly measure = signal<Measure | null>(null);
  readonly #openings = new Map<string, Position>();
  readonly #chosen = new Map<string, Signal<Position | null>>();

  /** Tensors of one shape share a position, so one head can be followed from op to op. */
  positionIn(shape: Index, meaning: Meaning | null): [Position, (to: Position) => void] {
    const opening = openingOf(shape, meaning);
    const key = `${shape} ${opening.slice.axes}`;
    const chosen = cached(this.#chosen, key, () => signal(null));
    const choose = (to: Position) => {
      chosen.value = to;
    };
    // A slice keeps its identity, so that nothing is drawn or fetched again.
    return [
      chosen.value ?? cached(this.#openings, `${key} ${opening.cursor}`, () => opening),
      choose,
    ];
  }
}

export const viewerStateOf = oncePer((_: Store) => new ViewerState());
