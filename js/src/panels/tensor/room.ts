/** How much of the inspector a picture gets. It grows with the panel. */

import type { Meaning } from "../../protocol";
import { LINE, marginOf } from "./axis-labels";
import type { Words } from "./labels";
import { pixelAxes } from "./meaning";
import type { Room } from "./picture";
import { lengthOf, type Slice, spanOf } from "./slice";

/** From this width on, the likeliest words stand beside the picture. */
export const WIDE = 540;
const RANKING_WIDTH = 254;
const LEAST_HEIGHT = 176;
const LEAST_LABELLED_HEIGHT = 144;
const LEAST_IMAGE_HEIGHT = 256;
/** The inspector's title, the tabs, the index and the key. */
const CONTROLS_HEIGHT = 250;

/** The axis of red, green and blue, if the slice lies so that it can be drawn in colour. */
export function colorAxisOf({ image }: Meaning, { axes }: Slice): number | undefined {
  if (!image || axes.includes(image.color)) return undefined;
  return axes.at(-2) === image.rows && axes.at(-1) === image.columns ? image.color : undefined;
}

export function roomOf(
  words: Words,
  slice: Slice,
  width: number,
  panelHeight: number,
  wantsRgb: boolean,
): Room {
  const isImage = pixelAxes(words)?.every((axis) => slice.axes.slice(-2).includes(axis)) ?? false;
  const beside = width >= WIDE && words.scores && slice.axes.length < 3 ? RANKING_WIDTH : 0;
  const inView = panelHeight - CONTROLS_HEIGHT - marginOf(words, slice, -1);
  const rowAxis = slice.axes.at(-2);
  // Each word gets its line, as long as the picture is no taller than the panel is wide.
  const lines = Math.min(width, LINE * lengthOf(spanOf(slice, rowAxis)));
  const plain = isImage ? LEAST_IMAGE_HEIGHT : LEAST_HEIGHT;
  const least = words.labelled[rowAxis ?? -1] ? Math.max(LEAST_LABELLED_HEIGHT, lines) : plain;
  return {
    width: Math.max(32, width - beside - marginOf(words, slice, -2)),
    height: Math.max(least, Math.floor(Math.min(inView, 1.5 * width - 360))),
    isImage,
    colorAxis: wantsRgb ? colorAxisOf(words, slice) : undefined,
  };
}
