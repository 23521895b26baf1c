/** The camera, as the pointer, the wheel and the program move it. */

import { computed, type ReadonlySignal, signal } from "@preact/signals";
import { select } from "d3-selection";
import { type D3ZoomEvent, zoom, zoomIdentity } from "d3-zoom";
import type { Size } from "../../layout";
import { DURATION, prefersStillness } from "../drawing/animation";
import { type Camera, CLOSEST, centredOn, centreOf, clamp, visibleRect } from "./geometry";

export interface Zoom {
  camera: ReadonlySignal<Camera>;
  gliding: ReadonlySignal<boolean>;
  /** Where the camera will come to rest. */
  destination(): Camera;
  jump(to: Camera): void;
  glide(to: Camera): void;
  attach(surface: HTMLElement, hasFocus: () => boolean): void;
}

interface Surroundings {
  pane(): Size;
  farthest(): number;
  onUserMove(): void;
}

/** Wheel events closer together than this, in milliseconds, are one gesture. */
const GESTURE_GAP = 200;

/** A mouse wheel turns in notches of 120; a touchpad reports three times its own pixels. */
function isNotched(event: WheelEvent & { wheelDeltaY?: number }): boolean {
  const { deltaMode, deltaX, deltaY, wheelDeltaY = 1 } = event;
  return (
    deltaMode !== 0 || (deltaX === 0 && wheelDeltaY % 120 === 0 && wheelDeltaY !== -3 * deltaY)
  );
}

export function createZoom(around: Surroundings, lifetime: AbortSignal): Zoom {
  const camera = signal<Camera>({ x: 0, y: 0, k: 1 });
  const target = signal<Camera | null>(null);
  let frame = 0;
  let tell = (to: Camera) => {
    camera.value = to;
  };

  function halt() {
    cancelAnimationFrame(frame);
    target.value = null;
  }
  lifetime.addEventListener("abort", halt);

  function jump(to: Camera) {
    tell(to);
    halt();
  }

  function glide(to: Camera) {
    const [from, pane] = [camera.peek(), around.pane()];
    const [start, end] = [centreOf(visibleRect(from, pane)), centreOf(visibleRect(to, pane))];
    const distance = Math.hypot(end.x - start.x, end.y - start.y) * Math.min(from.k, to.k);
    const isThere = distance < 0.5 && from.k === to.k;
    // A long flight shows nothing but a blur, and would draw all that it passes.
    const isFar = distance > 4 * pane.height || Math.abs(Math.log2(to.k / from.k)) > 4;
    if (isThere || isFar || prefersStillness() || document.hidden) return jump(to);
    cancelAnimationFrame(frame);
    target.value = to;
    const began = performance.now();
    frame = requestAnimationFrame(function step() {
      const eased = 1 - (1 - Math.min(1, (performance.now() - began) / DURATION)) ** 3;
      if (eased === 1) return jump(to);
      const mix = (a: number, b: number) => a + (b - a) * eased;
      const centre = { x: mix(start.x, end.x), y: mix(start.y, end.y) };
      tell(centredOn(centre, 1 / mix(1 / from.k, 1 / to.k), pane));
      frame = requestAnimationFrame(step);
    });
  }

  function attach(surface: HTMLElement, hasFocus: () => boolean) {
    const selection = select(surface);
    const behaviour = zoom<HTMLElement, unknown>()
      .clickDistance(4)
      .extent(() => [
        [0, 0],
        [around.pane().width, around.pane().height],
      ])
      // Text in a details table can be selected, so a drag there is no pan.
      .filter(
        (event: MouseEvent) => event.button !== 2 && !(event.target as Element).closest("table"),
      )
      .on("start", () => behaviour.scaleExtent([around.farthest(), CLOSEST]))
      .on("zoom", ({ transform, sourceEvent }: D3ZoomEvent<HTMLElement, unknown>) => {
        camera.value = transform;
        if (!sourceEvent) return;
        halt();
        around.onUserMove();
      });
    selection.call(behaviour).on("dblclick.zoom", null).on("wheel.zoom", null);
    tell = ({ x, y, k }) => behaviour.transform(selection, zoomIdentity.translate(x, y).scale(k));
    tell(camera.peek());

    let gesture = { notched: false, time: -Infinity };
    function onWheel(event: WheelEvent) {
      const held = event.ctrlKey || event.metaKey;
      if (!held && !hasFocus()) return;
      event.preventDefault();
      event.stopPropagation();
      const continues = event.timeStamp - gesture.time < GESTURE_GAP;
      gesture = { notched: continues ? gesture.notched : isNotched(event), time: event.timeStamp };
      const { x, y, k } = camera.peek();
      const unit = event.deltaMode ? 32 : 1;
      if (held || (gesture.notched && !event.shiftKey)) {
        // A pinch arrives as a wheel with Ctrl held, in much smaller steps.
        const exponent = clamp(-event.deltaY * unit * (held ? 0.012 : 0.003), -0.4, 0.4);
        const scale = clamp(k * 2 ** exponent, Math.min(k, around.farthest()), CLOSEST) / k;
        const { left, top } = surface.getBoundingClientRect();
        const [px, py] = [event.clientX - left, event.clientY - top];
        jump({ x: px + (x - px) * scale, y: py + (y - py) * scale, k: k * scale });
      } else {
        jump({ x: x - event.deltaX * unit, y: y - event.deltaY * unit, k });
      }
      around.onUserMove();
    }
    surface.addEventListener("wheel", onWheel, { passive: false, signal: lifetime });
    lifetime.addEventListener("abort", () => selection.on(".zoom", null));
  }

  return {
    camera,
    gliding: computed(() => target.value !== null),
    destination: () => target.peek() ?? camera.peek(),
    jump,
    glide,
    attach,
  };
}
