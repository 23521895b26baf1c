/** Full screen, or the whole window where the host forbids that, as sandboxed frames do. */

import { signal } from "@preact/signals";

export function createFullScreen(view: HTMLElement, lifetime: AbortSignal) {
  const isOn = signal(false);
  const follow = () => {
    isOn.value = view.matches(":fullscreen, [popover]");
  };
  document.addEventListener("fullscreenchange", follow, { signal: lifetime });

  async function toggle() {
    if (view.popover) view.popover = null;
    else if (isOn.peek()) await document.exitFullscreen();
    else {
      try {
        await view.requestFullscreen();
      } catch {
        // A popover escapes the clipping and the containment of a notebook's cells.
        view.popover = "manual";
        view.showPopover();
      }
    }
    follow();
  }
  return { isOn, toggle };
}
