/** Any element of a tensor: a heatmap to find it, a grid to read around it, and its exact digits. */

import { useMemo, useState } from "preact/hooks";
import type { GraphValue } from "../../protocol";
import type { Store } from "../../state/store";
import { exactElement, pythonLiteral } from "../../text/digits";
import { product } from "../../text/quantities";
import { revealInInspector } from "../inspector/reveal";
import { Notice } from "../parts/controls";
import { CopyExpression } from "../parts/copy-expression";
import { useWidth } from "../parts/use-width";
import { longestText } from "./cell-width";
import { ColorKey } from "./color-key";
import { Heatmap, Tiles } from "./heatmap";
import { Histogram } from "./histogram";
import { bracketed, sliceText } from "./index-text";
import { Jumps, Pager } from "./navigation";
import { NumberGrid } from "./number-grid";
import { pictureOf, TILES_PER_PAGE, tiledAxis } from "./picture";
import { SyncedPreview } from "./preview";
import type { TensorReader } from "./reader";
import { Readout } from "./readout";
import {
  between,
  contains,
  type Index,
  lengthOf,
  nearest,
  type Slice,
  single,
  sliceThrough,
  spanOf,
  withSpan,
} from "./slice";
import { AxisMenus, SliceControls } from "./slice-controls";
import type { TensorSource } from "./sources";
import { tilingsOf } from "./tiling";
import { usePainted } from "./use-painted";
import { viewerStateOf } from "./viewer-state";

/** A tensor this small needs no heatmap or histogram, and has room for every digit. */
const FEW_ELEMENTS = 16;

export function Viewer(props: {
  store: Store;
  value: GraphValue;
  shape: Index;
  source: TensorSource;
  /** The tensors whose element under the cursor is read out. */
  companions: readonly TensorSource[];
  readerOf: (source: TensorSource) => TensorReader;
  /** What follows the graph in the expression for this tensor. */
  code: string | null;
}) {
  const { store, shape, source, code } = props;
  const state = viewerStateOf(store);
  const position = state.positionIn(shape);
  const { slice, cursor } = position.value;
  const reader = props.readerOf(source);
  const [box, width] = useWidth<HTMLDivElement>();
  const [hovered, hover] = useState<Index | null>(null);

  const count = product(shape);
  const few = count <= FEW_ELEMENTS;
  const tiled = tiledAxis(slice);
  const [tilesStart, , tilesStep] = spanOf(slice, tiled);
  const page = Math.floor(((cursor[tiled ?? -1] ?? 0) - tilesStart) / tilesStep / TILES_PER_PAGE);
  const picture = useMemo(
    () => (width ? pictureOf(slice, width, page) : null),
    [slice, width, page],
  );
  const subject = `${props.value.name} ${source.label}`;
  const { painted, stale } = usePainted(store, reader, picture, subject);
  const profile = reader.profile.value;
  const tilings = tilingsOf(shape, props.value.producer);
  const noun = tilings.find(({ axes }) => axes[0] === tiled)?.noun ?? "slice";
  const allDigits = state.allDigits.value ?? few;

  function move(to: Slice, at: Index = cursor) {
    position.value = { slice: to, cursor: nearest(to, at) };
  }
  const pick = (index: Index) => move(slice, index);
  function jump(index: Index) {
    const inView = tiled === undefined && contains(slice, index);
    move(inView ? slice : sliceThrough(shape, slice.axes.slice(-2), index), index);
  }
  function openTile(at: number) {
    if (tiled === undefined) return;
    move({ ...withSpan(slice, tiled, single(at)), axes: slice.axes.slice(1) });
    box.current?.focus({ preventScroll: true });
  }

  // In a short dock the picture may lie below the fold, and a click would seem to do nothing.
  function chooseSlice(to: Slice, at?: Index) {
    if (to.axes.length !== slice.axes.length || at) revealInInspector(box.current);
    move(to, at);
  }

  const previewing = reader.waiting.value && !painted && Boolean(source.summary?.preview);
  const plane = painted?.picture.tiles[0]?.plane;
  const hoveredElement = hovered && !stale && reader.element(hovered);
  const underCursor = tiled === undefined ? reader.element(cursor) : null;
  const drawn = painted && { ...slice, spans: painted.picture.window };
  return (
    <div ref={box} class="gw-stack gw-viewer" tabIndex={-1} aria-busy={!painted || stale}>
      {count > 1 && (
        <SliceControls
          shape={shape}
          slice={slice}
          cursor={cursor}
          tilings={tilings}
          onChange={chooseSlice}
        />
      )}
      {reader.waiting.value && (
        <Notice>
          Waiting for the kernel, which is busy or gone.
          {previewing && " Showing the synced preview."}
        </Notice>
      )}
      {previewing && <SyncedPreview source={source} />}
      {(!few || tiled !== undefined) && (painted || !reader.waiting.value) && (
        <div class="gw-picture" data-stale={stale || undefined} inert={stale}>
          {!painted && <div class="gw-picture-blank" style={{ height: picture?.height }} />}
          {painted && tiled !== undefined && (
            <Tiles painted={painted} noun={noun} onOpen={openTile} />
          )}
          {painted && plane && drawn && tiled === undefined && (
            <Heatmap
              painted={painted}
              plane={plane}
              cursor={plane.cellOf(nearest(drawn, cursor))}
              onHover={hover}
              onPick={pick}
              onZoom={(from, to) => move(between(slice, from, to))}
            />
          )}
          {hoveredElement && (
            <div class="gw-hovered gw-floating">
              <span class="gw-muted">{bracketed(hovered)}</span> {exactElement(hoveredElement)}
            </div>
          )}
          {painted && <ColorKey painted={painted} theme={store.theme.value} />}
        </div>
      )}
      {tiled !== undefined && (
        <Pager
          page={page}
          count={lengthOf(spanOf(slice, tiled))}
          onTurn={(to) => pick(cursor.with(tiled, tilesStart + to * TILES_PER_PAGE * tilesStep))}
        />
      )}
      {tiled === undefined && (
        <Readout cursor={cursor} sources={props.companions} readerOf={props.readerOf} />
      )}
      {count > 1 && (
        <div class="gw-control-row gw-jumps">
          {profile && (
            <Jumps
              reader={reader}
              profile={profile}
              window={product(slice.spans.map(lengthOf)) < count ? slice.spans : null}
              onJump={jump}
            />
          )}
          {tiled === undefined && !/int|bool/.test(source.dtype ?? "") && (
            <button
              type="button"
              class="gw-button gw-quiet gw-push"
              aria-pressed={allDigits}
              onClick={() => {
                state.allDigits.value = !allDigits;
              }}
            >
              All digits
            </button>
          )}
        </div>
      )}
      {tiled === undefined && count > 1 && width > 0 && (
        <NumberGrid
          reader={reader}
          slice={slice}
          cursor={cursor}
          scale={painted?.scale ?? null}
          width={width}
          allDigits={allDigits}
          characters={longestText(source, count, allDigits)}
          onPick={pick}
        />
      )}
      <AxisMenus shape={shape} slice={slice} cursor={cursor} onChange={move} />
      {code && (
        <CopyExpression
          store={store}
          literal={underCursor && pythonLiteral(underCursor)}
          path={code + (tiled === undefined ? bracketed(cursor) : sliceText(slice, shape))}
        />
      )}
      {profile && !few && <Histogram profile={profile} logChoice={state.logCounts} />}
    </div>
  );
}
