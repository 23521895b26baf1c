/** The user's choices in the inspector. They outlast a selection, a step and new numbers. */

import { type Signal, signal } from "@preact/signals";
import type { Part } from "../../protocol";
import type { Store } from "../../state/store";
import type { Measure } from "../history/series";
import { oncePer } from "../parts/memo";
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
  readonly logCounts = signal(false);
  readonly measure = signal<Measure | null>(null);
  readonly #positions = new Map<string, Signal<Position>>();

  /** Tensors of one shape share a position, so one head can be followed from op to op. */
  positionIn(shape: Index): Signal<Position> {
    const key = shape.join();
    const position =
      this.#positions.get(key) ??
      signal({ slice: defaultSlice(shape), cursor: shape.map(() => 0) });
    this.#positions.set(key, position);
    return position;
  }
}

export const viewerStateOf = oncePer((_: Store) => new ViewerState());
