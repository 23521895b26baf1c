/** The picture of a slice, with its labels, its key, and the number under the pointer. */

import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Theme } from "../../state/store";
import { exactElement, roundedFloat } from "../../text/digits";
import { AxisFrame } from "./axis-labels";
import { ColorKey } from "./color-key";
import { findScalar } from "./extremes";
import { Heatmap, Tiles } from "./heatmap";
import { bracketed, sliceText } from "./index-text";
import { LabelsAt } from "./label-parts";
import type { Words } from "./labels";
import type { Painted } from "./paint";
import { blockAround, isPooled, tiledAxis } from "./picture";
import type { TensorReader } from "./reader";
import { between, type Index, type Position, type Slice } from "./slice";

interface Props extends Position {
  painted: Painted;
  isStale: boolean;
  reader: TensorReader;
  words: Words;
  shape: Index;
  theme: Theme;
  /** What a tile is one of. */
  noun: string;
  onMove: (slice: Slice, cursor?: Index) => void;
  onOpenTile: (position: number) => void;
  /** Choices that go with the key. */
  children: ComponentChildren;
}

export function Figure(props: Props) {
  const { painted, reader, words, slice, cursor, onMove } = props;
  const { picture } = painted;
  const [hovered, hover] = useState<Index | null>(null);
  const latest = useRef(props);
  latest.current = props;
  const tiled = tiledAxis(slice);
  const plane = picture.tiles[0]?.plane;
  const blockOf = (index: Index) => blockAround(picture, index);
  /** A cell of an image stands for three numbers, of which the cursor's channel is read. */
  const inChannel = (index: Index) =>
    picture.colorAxis === undefined
      ? index
      : index.with(picture.colorAxis, cursor[picture.colorAxis] ?? 0);

  function pooledAt(index: Index): number | undefined {
    const cell = isPooled(picture) && picture.colorAxis === undefined && plane?.cellOf(index);
    return cell
      ? painted.tiles[0]?.scalars[cell.row * (plane?.columns ?? 0) + cell.column]
      : undefined;
  }

  /** In a pooled cell, that is the element whose colour it has. */
  async function pick(index: Index) {
    const scalar = pooledAt(index);
    const read = reader.read.bind(reader);
    const found =
      scalar === undefined
        ? null
        : await findScalar(blockOf(index), scalar, read).catch(() => null);
    const now = latest.current;
    if (now.slice === slice && now.reader === reader) onMove(slice, found ?? index);
  }

  function zoom(from: Index, to: Index) {
    const blocks = [from, to].map((corner) => blockOf(inChannel(corner)));
    const end = (which: (...ends: number[]) => number, at: 0 | 1) =>
      cursor.map((_, axis) => which(...blocks.map((block) => (block[axis]?.[at] ?? 0) - at)));
    onMove(between(slice, end(Math.min, 0), end(Math.max, 1)));
  }

  function tip(index: Index) {
    if (isPooled(picture)) {
      const block = sliceText({ ...slice, spans: blockOf(index) }, props.shape);
      const scalar = pooledAt(index);
      return [block, scalar === undefined ? "" : `extreme ${roundedFloat(scalar)}`];
    }
    const element = reader.element(index);
    return [bracketed(index), element ? exactElement(element) : ""];
  }
  const pointed = hovered && !props.isStale && tiled === undefined ? inChannel(hovered) : null;
  const [place, number] = pointed ? tip(pointed) : [];
  return (
    <>
      {tiled !== undefined && (
        <Tiles
          painted={painted}
          noun={props.noun}
          labelOf={(position) => words.label(tiled, cursor.with(tiled, position), slice.axes)}
          onOpen={props.onOpenTile}
        />
      )}
      {tiled === undefined && plane && (
        <AxisFrame words={words} picture={picture} slice={slice} marked={pointed ?? cursor}>
          <Heatmap
            painted={painted}
            plane={plane}
            cursor={plane.cellOf(blockOf(cursor).map(([start]) => start))}
            onHover={hover}
            onPick={pick}
            onZoom={zoom}
          />
        </AxisFrame>
      )}
      {pointed && (
        <div class="gw-hovered gw-floating">
          {!isPooled(picture) && <LabelsAt words={words} index={pointed} />}
          <span>
            <span class="gw-muted">{place}</span> {number}
          </span>
        </div>
      )}
      <ColorKey painted={painted} theme={props.theme}>
        {props.children}
      </ColorKey>
    </>
  );
}
