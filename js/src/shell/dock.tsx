/** Holds the inspector beside or below the picture, with a handle to resize it. */

import type { Signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { clamp } from "../canvas/camera/geometry";

const KEY_STEP = 0.04;

interface Props {
  below: boolean;
  /** Its share of the room, once the user has chosen one. */
  share: Signal<number | null>;
  children: ComponentChildren;
}

export function Dock({ below, share, children }: Props) {
  const resize = (to: number) => {
    share.value = clamp(to, 0.2, 0.8);
  };
  function onPointer(event: PointerEvent) {
    const handle = event.currentTarget as HTMLElement;
    if (event.type === "pointerdown") handle.setPointerCapture(event.pointerId);
    const room = handle.closest(".gw-middle")?.getBoundingClientRect();
    if (!room || !handle.hasPointerCapture(event.pointerId)) return;
    resize(
      below
        ? (room.bottom - event.clientY) / room.height
        : (room.right - event.clientX) / room.width,
    );
  }
  function onKeyDown(event: KeyboardEvent) {
    const sign = { ArrowLeft: 1, ArrowUp: 1, ArrowRight: -1, ArrowDown: -1 }[event.key];
    if (!sign) return;
    event.preventDefault();
    resize((share.value ?? 0.4) + sign * KEY_STEP);
  }
  return (
    <div
      class="gw-dock"
      style={share.value === null ? undefined : { flexBasis: `${share.value * 100}%` }}
    >
      <hr
        tabIndex={0}
        aria-label="Resize the inspector"
        aria-orientation={below ? "horizontal" : "vertical"}
        aria-valuenow={Math.round((share.value ?? 0.4) * 100)}
        onPointerDown={onPointer}
        onPointerMove={onPointer}
        onKeyDown={onKeyDown}
      />
      {children}
    </div>
  );
}
