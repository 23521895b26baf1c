/** The whole of a big picture in small, with the part that is in view. A drag on it pans. */

import { useComputed } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import { clamp } from "../canvas/camera/geometry";
import { countBoxes, partsOf } from "../canvas/drawing/culling";
import type { Stage } from "../canvas/stage";
import type { Rect, Scene, Size } from "../layout";
import { locate } from "../layout";
import { itemOf, targetOf } from "../state/emphasis";

const LONGEST = 132;
/** A model is far taller than wide, so the short side is stretched to at least this. */
const SHORTEST = 52;
const LEAST_BOXES = 20;

function sizeFor({ width, height }: Size): Size {
  const scale = LONGEST / Math.max(width, height);
  const side = (length: number) => Math.round(Math.max(SHORTEST, length * scale));
  return { width: side(width), height: side(height) };
}

function paint(canvas: HTMLCanvasElement, stage: Stage, scene: Scene) {
  const pen = canvas.getContext("2d");
  if (!pen) return;
  const [across, down] = [canvas.width / scene.width, canvas.height / scene.height];
  const fill = ({ x, y, width, height }: Rect) =>
    pen.fillRect(x * across, y * down, Math.max(1, width * across), Math.max(1, height * down));
  const { width, height } = scene;
  const { frames, cards } = partsOf(scene, {
    x: 0,
    y: 0,
    width,
    height,
    k: Math.sqrt(across * down) * 3,
  });
  const neutral = "#8d96a8";
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.fillStyle = neutral;
  pen.globalAlpha = 0.12;
  for (const frame of frames) fill(frame);
  // A group's commonest category says little, and takes a walk through all that it holds.
  const isScale = stage.store.coloring.peek()?.legend.kind === "scale";
  for (const card of cards) {
    const { item } = card.box;
    const color = isScale || item.kind !== "group" ? stage.store.paintOf(item) : null;
    pen.fillStyle = color?.color ?? neutral;
    pen.globalAlpha = color?.solid ? 1 : 0.6;
    fill(card);
  }
}

function Overview({ stage, scene }: { stage: Stage; scene: Scene }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const size = sizeFor(scene);
  const coloring = stage.store.coloring.value;
  useEffect(() => {
    if (canvas.current) paint(canvas.current, stage, scene);
  }, [stage, scene, coloring]);
  return (
    <canvas ref={canvas} width={size.width * 2} height={size.height * 2} style={{ ...size }} />
  );
}

/** Where a rectangle of the scene lies on the map. */
function placing({ x, y, width, height }: Rect, scene: Size): string {
  const percent = (length: number, whole: number) => `${clamp(length / whole, 0, 1) * 100}%`;
  const [right, bottom] = [scene.width - x - width, scene.height - y - height];
  return `inset:${percent(y, scene.height)} ${percent(right, scene.width)} ${percent(bottom, scene.height)} ${percent(x, scene.width)}`;
}

export function Minimap({ stage }: { stage: Stage }) {
  const { store, picture, visible } = stage;
  const scene = useComputed(() => {
    const [shown, pane] = [picture.value?.scene, store.pane.value];
    if (!shown || !pane || pane.height < 300) return null;
    const { width, height } = visible.value;
    const isLarge = shown.width > 1.6 * width || shown.height > 1.6 * height;
    return isLarge && countBoxes(shown, LEAST_BOXES) > LEAST_BOXES ? shown : null;
  });
  const window = useComputed(() => (scene.value ? placing(visible.value, scene.value) : ""));
  const [shown, selection] = [scene.value, store.selection.value];
  if (!shown) return null;
  const selected = selection && itemOf(shown.tree, targetOf(selection));

  const onPointer = (event: PointerEvent) => {
    const map = event.currentTarget as HTMLElement;
    if (event.type === "pointerdown") map.setPointerCapture(event.pointerId);
    if (!map.hasPointerCapture(event.pointerId)) return;
    const { left, top, width, height } = map.getBoundingClientRect();
    stage.panTo({
      x: clamp((event.clientX - left) / width, 0, 1) * shown.width,
      y: clamp((event.clientY - top) / height, 0, 1) * shown.height,
    });
  };
  return (
    <div class="gw-minimap gw-floating" role="img" aria-label="Minimap">
      <div onPointerDown={onPointer} onPointerMove={onPointer}>
        <Overview stage={stage} scene={shown} />
        <i class="gw-minimap-window" style={window} />
        {selected && (
          <i class="gw-minimap-selection" style={placing(locate(shown, selected), shown)} />
        )}
      </div>
    </div>
  );
}
