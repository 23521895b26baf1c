/** Any element of a tensor: a heatmap to find it, a grid to read around it, and its exact digits. */

import { useMemo } from "preact/hooks";
import type { GraphValue } from "../../protocol";
import type { Store } from "../../state/store";
import { pythonLiteral } from "../../text/digits";
import { product } from "../../text/quantities";
import { revealInInspector } from "../inspector/reveal";
import { Notice, Toggle } from "../parts/controls";
import { CopyExpression } from "../parts/copy-expression";
import { useWidth } from "../parts/use-width";
import { longestText } from "./cell-width";
import { Figure } from "./figure";
import { Histogram } from "./histogram";
import { bracketed, sliceText } from "./index-text";
import { wordsOf } from "./labels";
import { meaningOfSource } from "./meaning";
import { Jumps, Pager } from "./navigation";
import { NumberGrid } from "./number-grid";
import { pictureOf, TILES_PER_PAGE, tiledAxis } from "./picture";
import { SyncedPreview } from "./preview";
import { Largest } from "./ranking";
import type { TensorReader } from "./reader";
import { Readout } from "./readout";
import { colorAxisOf, roomOf, WIDE } from "./room";
import {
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
/** So many token ids read better as text than as colours. */
const FEW_TOKENS = 512;
const TOKEN_CHARACTERS = 10;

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
  const reader = props.readerOf(source);
  const meaning = store.host.meaningOf(props.value);
  const words = wordsOf(meaningOfSource(source, meaning), reader.labels);
  const [{ slice, cursor }, setPosition] = state.positionIn(
    shape,
    source.part === "attention" ? words : meaning,
  );
  const [box, width] = useWidth<HTMLDivElement>();

  const count = product(shape);
  const few = count <= FEW_ELEMENTS;
  const tiled = tiledAxis(slice);
  const [tilesStart, , tilesStep] = spanOf(slice, tiled);
  const page = Math.floor(((cursor[tiled ?? -1] ?? 0) - tilesStart) / tilesStep / TILES_PER_PAGE);
  const panelHeight = box.current?.closest("[data-inspector]")?.clientHeight ?? 0;
  const room = roomOf(words, slice, width, panelHeight, state.rgb.value);
  const picture = useMemo(
    () => (width ? pictureOf(slice, room, page) : null),
    [slice, page, ...Object.values(room)],
  );
  const subject = `${props.value.name} ${source.label} ${slice.axes}`;
  const { painted, stale } = usePainted(reader, picture, subject, {
    theme: store.theme.value,
    hasOwnScales: tiled !== undefined && state.ownScales.value,
    isLogits: words.scores?.kind === "logits",
  });
  const profile = reader.profile.value;
  const tilings = tilingsOf(shape, props.value.producer, words);
  const allDigits = state.allDigits.value ?? few;
  const asText = words.holdsTokens && state.tokensAsText.value;

  function move(to: Slice, at: Index = cursor) {
    setPosition({ slice: to, cursor: nearest(to, at) });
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
  const underCursor = tiled === undefined ? reader.element(cursor) : null;
  const isPlain = words.holdsTokens ? count <= FEW_TOKENS : few && !words.scores && !words.image;
  const place = { shape, slice, cursor, words };
  const isRanked = count > 1 && !isPlain && !words.holdsTokens && source.dtype !== "bool";
  const isLargestFirst = words.scores !== null && tiled === undefined;
  const isBrief = isLargestFirst && words.scores?.kind === "attention" && width < WIDE;
  const largest = isRanked && (
    <Largest {...place} reader={reader} isBrief={isBrief} onJump={jump} />
  );
  const figure = (!isPlain || tiled !== undefined) && (painted || !reader.waiting.value) && (
    <div class="gw-picture" data-stale={stale || undefined} inert={stale}>
      {!painted && <div class="gw-picture-blank" style={{ height: picture?.height }} />}
      {painted && (
        <Figure
          {...place}
          painted={painted}
          isStale={stale}
          reader={reader}
          theme={store.theme.value}
          noun={tilings.find(({ axes }) => axes[0] === tiled)?.noun ?? "slice"}
          onMove={move}
          onOpenTile={openTile}
        >
          {colorAxisOf(words, slice) !== undefined && <Toggle text="RGB" choice={state.rgb} />}
          {tiled !== undefined && <Toggle text="A scale per tile" choice={state.ownScales} />}
        </Figure>
      )}
    </div>
  );

  return (
    <div ref={box} class="gw-stack gw-viewer" tabIndex={-1} aria-busy={!painted || stale}>
      {count > 1 && <SliceControls {...place} tilings={tilings} onChange={chooseSlice} />}
      {reader.waiting.value && (
        <Notice>
          Waiting for the kernel, which is busy or gone.
          {previewing && " Showing the synced preview."}
        </Notice>
      )}
      {previewing && <SyncedPreview source={source} />}
      <div class="gw-answer" data-wide={width >= WIDE || undefined}>
        {isLargestFirst && largest}
        {figure}
      </div>
      {tiled !== undefined && (
        <Pager
          page={page}
          count={lengthOf(spanOf(slice, tiled))}
          onTurn={(to) => pick(cursor.with(tiled, tilesStart + to * TILES_PER_PAGE * tilesStep))}
        />
      )}
      {tiled === undefined && (
        <Readout
          cursor={cursor}
          words={words}
          sources={props.companions}
          readerOf={props.readerOf}
        />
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
          {tiled === undefined && words.holdsTokens && (
            <Toggle text="As text" choice={state.tokensAsText} />
          )}
          {tiled === undefined && !/int|bool/.test(source.dtype ?? "") && (
            <Toggle text="All digits" choice={state.allDigits} otherwise={few} />
          )}
        </div>
      )}
      {tiled === undefined && count > 1 && width > 0 && (
        <NumberGrid
          {...place}
          reader={reader}
          scale={asText || picture?.colorAxis !== undefined ? undefined : painted?.tiles[0]?.scale}
          width={width}
          allDigits={allDigits}
          asText={asText}
          characters={asText ? TOKEN_CHARACTERS : longestText(source, count, allDigits)}
          onPick={pick}
        />
      )}
      <AxisMenus {...place} onChange={move} />
      {!isLargestFirst && largest}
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
