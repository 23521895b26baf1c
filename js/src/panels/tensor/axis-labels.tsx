/** The names and the words along the sides of a heatmap. */

import type { ComponentChildren } from "preact";
import type { Words } from "./labels";
import type { Picture } from "./picture";
import { type Index, lengthOf, type Slice, spanOf } from "./slice";

export const LINE = 12;
const NAME_ROOM = 15;
const LABEL_ROOM = 58;

/** What the labels of the rows, or of the columns, take from the picture's room. */
export function marginOf(words: Words, slice: Slice, place: -2 | -1): number {
  const axis = slice.axes.length === 2 ? slice.axes.at(place) : undefined;
  if (axis === undefined) return 0;
  return (words.names[axis] ? NAME_ROOM : 0) + (words.labelled[axis] ? LABEL_ROOM : 0);
}

interface Props {
  words: Words;
  picture: Picture;
  slice: Slice;
  /** The element whose labels stand out. */
  marked: Index;
}

export function AxisFrame(props: Props & { children: ComponentChildren }) {
  const isMatrix = props.slice.axes.length === 2;
  return (
    <div class="gw-axis-frame" style={{ "--label-room": `${LABEL_ROOM}px` }}>
      {isMatrix && <Side {...props} side="rows" />}
      {isMatrix && <Side {...props} side="columns" />}
      {props.children}
    </div>
  );
}

function Side({ words, picture, slice, marked, side }: Props & { side: "rows" | "columns" }) {
  const axis = slice.axes.at(side === "rows" ? -2 : -1) ?? 0;
  const span = spanOf(slice, axis);
  const [length, extent] = [lengthOf(span), side === "rows" ? picture.height : picture.width];
  const corner = slice.spans.map(([start]) => start);
  const every = Math.ceil((LINE * length) / extent);
  // Beside a cell that pools many positions, one word would seem to stand for them all.
  const count = words.labelled[axis] && length <= extent ? Math.ceil(length / every) : 0;
  const labels = Array.from({ length: count }, (_, at) => {
    const position = span[0] + at * every * span[2];
    const text = words.label(axis, corner.with(axis, position), slice.axes);
    const offset = ((at * every + 0.5) * extent) / length - LINE / 2;
    return (
      text && (
        <bdi
          key={position}
          data-axis-label={axis}
          data-position={position}
          aria-current={marked[axis] === position || undefined}
          title={`${position}: ${text}`}
          style={side === "rows" ? { top: offset } : { left: offset }}
        >
          {text}
        </bdi>
      )
    );
  });
  return (
    <div class="gw-axis-side" data-side={side}>
      {words.names[axis] && <span class="gw-axis-name">{words.names[axis]}</span>}
      {labels.some(Boolean) && <div class="gw-axis-labels">{labels}</div>}
    </div>
  );
}
