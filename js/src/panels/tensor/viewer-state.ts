/** The user's choices in the inspector. They outlast a selection, a step and new numbers. */

import { type Signal, signal } from "@preact/signals";
import { cached } from "../../graph/collections";
import { oncePer } from "../../graph/memo";
import type { Part } from "../../protocol";
import type { Store } from "../../state/store";
import type { Measure } from "../history/series";
import { defaultSlice, type Index, type Slice } from "./slice";

export type Side = "a" | "b" | "diff";

export interface Position {
  slice: Slice;
  /** The element whose exact number is read out. It is always in the slice. */
  cursor: Index;
}

class ViewerState {
  readonly part = signal<Part>("value");
  readonly side = signal<Side>("b");
  /** Whether the grid shows every digit; null leaves it to the tensor's size. */
  readonly allDigits = signal<boolean | null>(null);
  /** Whether the histogram is logarithmic; null leaves it to how peaked that is. */
  readonly logCounts = signal<boolean | null>(null);
  readonly measure = signal<Measure | null>(null);
  readonly #positions = new Map<string, Signal<Position>>();

  /** Tensors of one shape share a position, so one head can be followed from op to op. */
  positionIn(shape: Index): Signal<Position> {
    return cached(this.#positions, shape.join(), () =>
      signal({ slice: defaultSlice(shape), cursor: shape.map(() => 0) }),
    );
  }
}

export const viewerStateOf = oncePer((_: Store) => new ViewerState());
