/** Some elements of a tensor, with their place in it. */

import type { NdArray, Window } from "../../protocol";
import { type Element, elementAt } from "../../text/digits";
import { type Index, lengthOf, placeIn, whole } from "./slice";

export interface Patch {
  window: Window;
  array: NdArray;
}

export function previewPatch(preview: NdArray): Patch {
  return { window: preview.shape.map(whole), array: preview };
}

export function elementIn({ window, array }: Patch, index: Index): Element | null {
  if (index.length !== window.length) return null;
  let offset = 0;
  for (let axis = 0; axis < window.length; axis++) {
    const span = window[axis];
    const place = span ? placeIn(span, index[axis] ?? -1) : null;
    if (place === null) return null;
    offset = offset * (array.shape[axis] ?? 0) + place;
  }
  return elementAt(array, offset);
}

export function covers(patch: Patch, window: Window): boolean {
  return (
    window.length === patch.window.length &&
    window.every((span, axis) => {
      const held = patch.window[axis];
      const [start, , step] = span;
      const last = start + (lengthOf(span) - 1) * step;
      if (!held || placeIn(held, start) === null || placeIn(held, last) === null) return false;
      return last === start || step % held[2] === 0;
    })
  );
}
