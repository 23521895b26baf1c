/** A slice as colours: one picture to point into, or a tile for each head or channel. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { moveAmongButtons } from "../parts/controls";
import { endTexts } from "./color-key";
import { Word } from "./label-parts";
import type { Painted } from "./paint";
import type { Cell, Plane } from "./plane";
import type { Index } from "./slice";

const SMALLEST_MARKED_CELL = 7;

function Pixels({ painted, tile }: { painted: Painted; tile: number }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const { picture } = painted;
  const { rows = 1, columns = 1 } = picture.tiles[tile]?.plane ?? {};
  useLayoutEffect(() => {
    const image = new ImageData(columns, rows);
    const bytes = new DataView(image.data.buffer);
    painted.tiles[tile]?.colors.forEach((color, at) => {
      bytes.setUint32(4 * at, color * 256 + 255);
    });
    canvas.current?.getContext("2d")?.putImageData(image, 0, 0);
  }, [painted, tile]);
  const { width, height } = picture;
  return <canvas ref={canvas} width={columns} height={rows} style={{ width, height }} />;
}

/** A cross on each NaN and a dot on each Inf, for those who cannot tell them by colour. */
function marksOf({ picture, tiles: [tile] }: Painted, { rows, columns }: Plane): string {
  const [width, height] = [picture.width / columns, picture.height / rows];
  const arm = Math.min(width, height, 16) / 4;
  if (4 * arm < SMALLEST_MARKED_CELL || !tile || picture.colorAxis !== undefined) return "";
  const marks = tile.scalars.map((scalar, at) => {
    const special = tile.scale.specialOf(scalar);
    if (special !== "nan" && special !== "inf") return "";
    const centre = `M${((at % columns) + 0.5) * width} ${(Math.floor(at / columns) + 0.5) * height}`;
    if (special === "inf") return `${centre}m-1 0a1 1 0 1 0 0-0.1`;
    return `${centre}m${-arm} ${-arm}l${2 * arm} ${2 * arm}m0 ${-2 * arm}l${-2 * arm} ${2 * arm}`;
  });
  return marks.join("");
}

export function Heatmap(props: {
  painted: Painted;
  plane: Plane;
  /** Where the cursor lies, in cells of the picture. */
  cursor: Cell | null;
  onHover: (index: Index | null) => void;
  onPick: (index: Index) => void;
  onZoom: (from: Index, to: Index) => void;
}) {
  const { painted, plane } = props;
  const { width, height } = painted.picture;
  const [drag, setDrag] = useState<{ from: Cell; to: Cell; x: number; y: number } | null>(null);
  const [cellWidth, cellHeight] = [width / plane.columns, height / plane.rows];
  const indexOf = ({ row, column }: Cell) => plane.indexAt(row, column);

  function cellAt(event: PointerEvent): Cell {
    const box = (event.currentTarget as Element).getBoundingClientRect();
    const place = (fraction: number, count: number) =>
      Math.max(0, Math.min(count - 1, Math.floor(fraction * count)));
    const row = place((event.clientY - box.top) / box.height, plane.rows);
    let column = place((event.clientX - box.left) / box.width, plane.columns);
    while (column > 0 && !plane.indexAt(row, column)) column--;
    return { row, column };
  }

  function release(event: PointerEvent) {
    const [from, to] = [drag && indexOf(drag.from), indexOf(cellAt(event))];
    setDrag(null);
    if (!drag || !from || !to) return;
    const moved = Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > 5;
    if (moved && `${from}` !== `${to}`) props.onZoom(from, to);
    else props.onPick(from);
  }

  const frame = (a: Cell, b: Cell, margin: number) => ({
    x: Math.min(a.column, b.column) * cellWidth - margin,
    y: Math.min(a.row, b.row) * cellHeight - margin,
    width: (Math.abs(a.column - b.column) + 1) * cellWidth + 2 * margin,
    height: (Math.abs(a.row - b.row) + 1) * cellHeight + 2 * margin,
  });
  const margin = Math.min(cellWidth, cellHeight) < SMALLEST_MARKED_CELL ? 2 : 0;

  return (
    <div class="gw-heatmap">
      <Pixels painted={painted} tile={0} />
      <svg
        width={width}
        height={height}
        role="img"
        aria-label="Heatmap. Click to read an element, drag to zoom in."
        onPointerDown={(event) => {
          if (event.button !== 0) return;
          event.currentTarget.setPointerCapture(event.pointerId);
          setDrag({ from: cellAt(event), to: cellAt(event), x: event.clientX, y: event.clientY });
        }}
        onPointerMove={(event) => {
          props.onHover(indexOf(cellAt(event)));
          if (drag) setDrag({ ...drag, to: cellAt(event) });
        }}
        onPointerUp={release}
        onPointerCancel={() => setDrag(null)}
        onPointerLeave={() => props.onHover(null)}
      >
        <path class="gw-heatmap-marks" d={marksOf(painted, plane)} />
        {props.cursor && (
          <rect class="gw-heatmap-cursor" {...frame(props.cursor, props.cursor, margin)} />
        )}
        {drag && <rect class="gw-heatmap-drag" {...frame(drag.from, drag.to, 0)} />}
      </svg>
    </div>
  );
}

export function Tiles(props: {
  painted: Painted;
  noun: string;
  labelOf: (position: number) => string;
  onOpen: (position: number) => void;
}) {
  const { painted, noun } = props;
  const ranges = painted.tiles.map(({ scale }) => endTexts(scale).join(" to "));
  return (
    <div class="gw-tiles" role="toolbar" aria-label={"Tiles"} onKeyDown={moveAmongButtons}>
      {painted.picture.tiles.map(({ position }, tile) => (
        <button
          key={position}
          type="button"
          tabIndex={tile === 0 ? 0 : -1}
          aria-label={`Open ${noun} ${position}`}
          title={painted.hasOwnScales ? `Colours from ${ranges[tile]}` : undefined}
          style={{ width: painted.picture.width }}
          onClick={() => props.onOpen(position)}
        >
          <Pixels painted={painted} tile={tile} />
          {position} <Word text={props.labelOf(position)} />
        </button>
      ))}
    </div>
  );
}
