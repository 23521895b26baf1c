/** A slice as numbers. Only the cells in view exist, and only they are requested. */

// biome-ignore-all lint/a11y/useSemanticElements: a table cannot place its cells by offset
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid holds the focus for its cells
// biome-ignore-all lint/a11y/useKeyWithClickEvents: and takes their keys

import { useEffect, useId, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { inkOn } from "../../state/color/palettes";
import { exactElement, roundedElement, scalarOf } from "../../text/digits";
import type { ColorScale } from "./colors";
import { Word } from "./label-parts";
import type { Words } from "./labels";
import { type Cell, planeOf } from "./plane";
import type { TensorReader } from "./reader";
import { WIDE } from "./room";
import { type Index, lengthOf, type Slice, spanOf } from "./slice";

const ROW_HEIGHT = 21;
const MOST_ROWS = 6;
const CHARACTER_WIDTH = 6.8;
const CELL_PADDING = 5;
const LABEL_WIDTH = 66;
const SCROLLBAR = 12;
/** Browsers cap an element's size, Firefox at 17 million pixels. Longer grids scroll to scale. */
const MOST_PIXELS = 4_000_000;
/** Requests are rounded out to whole blocks, so that small moves need none. */
const BLOCK = { rows: 32, columns: 16 };

const range = (from: number, to: number) => Array.from({ length: to - from }, (_, at) => from + at);
const clamp = (amount: number, most: number) => Math.max(0, Math.min(most, amount));

export function NumberGrid(props: {
  reader: TensorReader;
  slice: Slice;
  cursor: Index;
  words: Words;
  scale: ColorScale | undefined;
  width: number;
  allDigits: boolean;
  /** Token ids show as their text. */
  asText: boolean;
  /** The longest text that a cell must hold. */
  characters: number;
  onPick: (index: Index) => void;
}) {
  const { reader, slice, cursor, width, words } = props;
  const id = useId();
  const scroller = useRef<HTMLDivElement>(null);
  const lastScroll = useRef({ x: 0, y: 0 });
  const [wanted, setOffset] = useState({ x: 0, y: 0 });

  const rowAxis = slice.axes.at(-2) ?? slice.axes.at(-1) ?? 0;
  const columnAxis = slice.axes.length > 1 ? slice.axes.at(-1) : undefined;
  const hasRowLabels = Boolean(words.labelled[rowAxis]) && !props.asText;
  // A single axis with labels is a list, so that each number has its label beside it.
  const isList = hasRowLabels && columnAxis === undefined;
  const digitsWidth = Math.ceil(String(spanOf(slice, rowAxis)[1]).length * CHARACTER_WIDTH);
  const labelWidth = isList ? Math.floor(width / 2) : hasRowLabels ? LABEL_WIDTH : 0;
  const gutter = digitsWidth + labelWidth + CELL_PADDING + 1;
  const viewWidth = Math.max(1, width - gutter - SCROLLBAR);
  const narrowest = Math.ceil(props.characters * CHARACTER_WIDTH) + CELL_PADDING;
  const fitting = isList ? 1 : Math.max(1, Math.floor(viewWidth / narrowest));
  const wrapAt =
    lengthOf(spanOf(slice, slice.axes.at(-1))) <= fitting ? fitting : roundWrap(fitting);
  const plane = useMemo(() => planeOf(slice, wrapAt), [slice, wrapAt]);
  const cellWidth = viewWidth / Math.min(fitting, plane.columns);
  const viewHeight = Math.min(plane.rows, MOST_ROWS * (width >= WIDE ? 2 : 1)) * ROW_HEIGHT;

  const travel = {
    x: Math.max(0, Math.round(plane.columns * cellWidth - viewWidth)),
    y: plane.rows * ROW_HEIGHT - viewHeight,
  };
  const track = { x: Math.min(travel.x, MOST_PIXELS), y: Math.min(travel.y, MOST_PIXELS) };
  const offset = { x: clamp(wanted.x, travel.x), y: clamp(wanted.y, travel.y) };
  const first = {
    row: Math.floor(offset.y / ROW_HEIGHT),
    column: Math.floor((offset.x + 0.5) / cellWidth),
  };
  const end = {
    row: Math.min(plane.rows, Math.ceil((offset.y + viewHeight) / ROW_HEIGHT)),
    column: Math.min(plane.columns, Math.ceil((offset.x + viewWidth - 1) / cellWidth)),
  };
  const current = plane.cellOf(cursor) ?? { row: 0, column: 0 };

  function scrollTo(x: number, y: number) {
    const next = { x: clamp(x, travel.x), y: clamp(y, travel.y) };
    setOffset(next);
    const element = scroller.current;
    if (!element) return;
    element.scrollTo((next.x * track.x) / (travel.x || 1), (next.y * track.y) / (travel.y || 1));
    lastScroll.current = { x: element.scrollLeft, y: element.scrollTop };
  }

  function onScroll({ currentTarget }: { currentTarget: HTMLElement }) {
    const { scrollLeft, scrollTop, scrollWidth, scrollHeight, clientWidth, clientHeight } =
      currentTarget;
    const last = lastScroll.current;
    lastScroll.current = { x: scrollLeft, y: scrollTop };
    // A scaled scrollbar is coarser than the offset, so an axis that has not moved keeps its own.
    setOffset((before) => ({
      x:
        scrollLeft === last.x
          ? before.x
          : (scrollLeft * travel.x) / (scrollWidth - clientWidth || 1),
      y:
        scrollTop === last.y
          ? before.y
          : (scrollTop * travel.y) / (scrollHeight - clientHeight || 1),
    }));
  }

  function onWheel(event: WheelEvent) {
    if (track.x === travel.x && track.y === travel.y) return;
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : ROW_HEIGHT;
    scrollTo(offset.x + event.deltaX * unit, offset.y + event.deltaY * unit);
  }

  useLayoutEffect(() => {
    const into = (at: number, start: number, size: number, view: number) =>
      Math.min(start, Math.max(at, start + size - view));
    scrollTo(
      into(offset.x, current.column * cellWidth, cellWidth, viewWidth),
      into(offset.y, current.row * ROW_HEIGHT, ROW_HEIGHT, viewHeight),
    );
  }, [cursor, wrapAt]);

  const window = plane.windowOf(
    {
      row: first.row - (first.row % BLOCK.rows),
      column: first.column - (first.column % BLOCK.columns),
    },
    {
      row: Math.ceil(end.row / BLOCK.rows) * BLOCK.rows,
      column: Math.ceil(end.column / BLOCK.columns) * BLOCK.columns,
    },
  );
  useEffect(() => reader.want("grid", window), [reader, `${window}`]);

  function onKeyDown(event: KeyboardEvent) {
    const target = cellAfterKey(event, current, { row: plane.rows - 1, column: plane.columns - 1 });
    if (!target) return;
    event.preventDefault();
    let { column } = target;
    while (column > 0 && !plane.indexAt(target.row, column)) column--;
    const index = plane.indexAt(target.row, column);
    if (index) props.onPick(index);
  }

  const place = (column: number) => ({
    left: gutter + column * cellWidth - offset.x,
    width: cellWidth,
  });
  const columns = range(first.column, end.column);

  function cell(row: number, column: number) {
    const index = plane.indexAt(row, column);
    if (!index) return null;
    const element = reader.element(index);
    const background = element && props.scale?.colorOf(scalarOf(element));
    const selected = row === current.row && column === current.column;
    const token = element && props.asText ? words.token(element) : "";
    const text = element && (props.allDigits ? exactElement : roundedElement)(element);
    return (
      <div
        key={column}
        id={selected ? id : undefined}
        role="gridcell"
        aria-colindex={column + 2}
        aria-selected={selected}
        data-index={index.join()}
        title={element ? exactElement(element) : "Not fetched yet"}
        style={{ ...place(column), ...(background && { background, color: inkOn(background) }) }}
        onClick={() => props.onPick(index)}
      >
        {token ? <Word text={token} /> : (text ?? "·")}
      </div>
    );
  }

  function label(axis: number | undefined, row: number, column: number) {
    const index = plane.indexAt(row, column);
    if (!index || axis === undefined || props.asText) return null;
    const text = words.label(axis, index, slice.axes);
    return text ? <Word text={text} axis={axis} /> : null;
  }

  const height = viewHeight + ROW_HEIGHT;
  return (
    <div
      ref={scroller}
      class="gw-grid"
      role="grid"
      aria-label="Numbers"
      aria-readonly="true"
      aria-rowcount={plane.rows + 1}
      aria-colcount={plane.columns + 1}
      aria-activedescendant={id}
      tabIndex={0}
      style={{
        overflowX: travel.x ? "scroll" : "hidden",
        overflowY: travel.y ? "scroll" : "hidden",
      }}
      onScroll={onScroll}
      onWheel={onWheel}
      onKeyDown={onKeyDown}
    >
      <div class="gw-grid-frame" style={{ height }}>
        <div style={{ width: `calc(100% + ${track.x}px)`, height: height + track.y }}>
          <div class="gw-grid-view" style={{ width: gutter + viewWidth, height }}>
            <div role="row" aria-rowindex={1} class="gw-grid-head">
              {columns.map((column) => (
                <div
                  key={column}
                  role="columnheader"
                  aria-colindex={column + 2}
                  style={place(column)}
                >
                  {isList ? "" : (label(columnAxis, 0, column) ?? plane.columnLabel(column))}
                </div>
              ))}
              <div class="gw-grid-corner" style={{ width: gutter }} />
            </div>
            {range(first.row, end.row).map((row) => (
              <div
                key={row}
                role="row"
                aria-rowindex={row + 2}
                style={{ top: (row + 1) * ROW_HEIGHT - offset.y }}
              >
                <div role="rowheader" aria-colindex={1} style={{ width: gutter }}>
                  {label(rowAxis, row, 0)}
                  {plane.rowLabel(row)}
                </div>
                {columns.map((column) => cell(row, column))}
              </div>
            ))}
          </div>
        </div>
      </div>
    </div>
  );
}

/** A row length at which the positions of a wrapped axis are easy to add up. */
const roundWrap = (fitting: number) => [10, 8, 5, 4].find((count) => count <= fitting) ?? fitting;

function cellAfterKey(event: KeyboardEvent, { row, column }: Cell, last: Cell): Cell | null {
  const far = event.ctrlKey || event.metaKey;
  const targets: Record<string, [row: number, column: number]> = {
    ArrowUp: [row - 1, column],
    ArrowDown: [row + 1, column],
    ArrowLeft: [row, column - 1],
    ArrowRight: [row, column + 1],
    PageUp: [row - MOST_ROWS, column],
    PageDown: [row + MOST_ROWS, column],
    Home: [far ? 0 : row, 0],
    End: [far ? last.row : row, last.column],
  };
  const target = targets[event.key];
  return target ? { row: clamp(target[0], last.row), column: clamp(target[1], last.column) } : null;
}
