/** What the axes of the tensor on show mean, and where a first look at it belongs. */

import type { Meaning } from "../../protocol";
import { defaultSlice, type Index, longAxes, type Position, sliceThrough } from "./slice";
import type { TensorSource } from "./sources";

const ATTENTION_NAMES = ["batch", "head", "query", "key"];

/** `meaning` is that of the value. Its gradient and a difference share only its axes. */
export function meaningOfSource(source: TensorSource, meaning: Meaning | null): Meaning {
  const rank = source.shape?.length ?? 0;
  const bare: Meaning = {
    names: Array(rank).fill(null),
    labelled: Array(rank).fill(false),
    holdsTokens: false,
    scores: null,
    image: null,
    hasAttention: false,
  };
  const isDifference = source.side === "diff";
  if (source.part === "attention") {
    const scores = isDifference ? null : ({ axis: 3, kind: "attention" } as const);
    return { ...bare, names: ATTENTION_NAMES, labelled: source.labelled ?? bare.labelled, scores };
  }
  if (meaning?.names.length !== rank) return bare;
  const isMap = meaning.scores?.kind === "attention";
  const names = isMap ? [...meaning.names.slice(0, -2), "query", "key"] : meaning.names;
  const axesOnly = { ...bare, names, labelled: meaning.labelled };
  if (source.part === "grad" || isDifference) return axesOnly;
  const { image, scores } = meaning;
  return {
    ...meaning,
    names,
    // The other run of a comparison may have other sizes.
    image: image && source.shape?.[image.color] === 3 ? image : null,
    scores: scores && source.shape?.[scores.axis] !== 1 ? scores : null,
  };
}

/** The axes of rows and columns of pixels, if the tensor has them. */
export function pixelAxes({ names, image }: Meaning): [rows: number, columns: number] | null {
  if (image) return [image.rows, image.columns];
  const [rows, columns] = [names.indexOf("height"), names.indexOf("width")];
  return rows < 0 || columns < 0 ? null : [rows, columns];
}

/** Logits open on the last position, a map on its last query, and filters side by side. */
export function openingOf(shape: Index, meaning: Meaning | null): Position {
  const first = shape.map(() => 0);
  const plain = { slice: defaultSlice(shape), cursor: first };
  if (meaning?.names.length !== shape.length) return plain;
  const { scores, names, image } = meaning;
  const long = longAxes(shape);
  if (scores?.kind === "attention") {
    return { ...plain, cursor: first.with(-2, (shape.at(-2) ?? 1) - 1) };
  }
  const pixels = pixelAxes(meaning);
  if (pixels?.every((axis) => long.includes(axis))) {
    const filters = long.filter((axis) => axis === image?.filters);
    return { slice: sliceThrough(shape, [...filters, ...pixels]), cursor: first };
  }
  if (!scores || !long.includes(scores.axis)) return plain;
  const cursor = shape.map((size, axis) => (names[axis] === "token" ? size - 1 : 0));
  return { slice: sliceThrough(shape, [scores.axis], cursor), cursor };
}
