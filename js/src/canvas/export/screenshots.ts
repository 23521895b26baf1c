/** Takes a picture of a whole view whenever it has come to rest. */

import type { Screenshot } from "../../host/host";
import { decodedImage, rasterized } from "./download";
import { snapshot } from "./to-svg";

const REST_MS = 400;
/** A view of a training loop never rests. */
const LONGEST_WAIT_MS = 5000;
/** The share of the time that the pictures may take at most. */
const DUTY = 0.2;
/** As in saved_output.py. */
const MAX_CHARACTERS = 280_000;
const SHARPEST = 1.5;
/** These would look as if they worked, or pass in a moment. */
const LEFT_OUT =
  ".gw-toolbar > :not(.gw-breadcrumb), .gw-zoom, .gw-unseen, .gw-passing, .gw-toast button, .gw-dock > hr";

async function screenshotOf(view: HTMLElement): Promise<Screenshot> {
  const image = await decodedImage(snapshot(view, { margin: 0, leftOut: LEFT_OUT }));
  for (let scale = SHARPEST; ; ) {
    const reader = new FileReader();
    reader.readAsDataURL(await rasterized(image, scale));
    await new Promise((resolve) => reader.addEventListener("loadend", resolve));
    const png = (reader.result as string).replace(/^.*?,/, "");
    if (png.length <= MAX_CHARACTERS) return { png, width: image.width };
    scale *= 0.9 * Math.sqrt(MAX_CHARACTERS / png.length);
  }
}

export function takeScreenshots(
  view: HTMLElement,
  take: (screenshot: Screenshot) => void,
  ended: AbortSignal,
) {
  let timer: ReturnType<typeof setTimeout> | undefined;
  let owedSince: number | null = null;
  let restedAt = 0;
  let count = 0;

  async function shoot() {
    owedSince = null;
    // A view that is hidden or still being drawn changes again before anyone sees it.
    if (view.dataset.state === "loading" || !view.clientWidth) return;
    const [started, own] = [performance.now(), ++count];
    const pending = screenshotOf(view);
    restedAt = started + (performance.now() - started) / DUTY;
    const screenshot = await pending;
    if (own === count && !ended.aborted) take(screenshot);
  }

  function request() {
    const now = performance.now();
    owedSince ??= now;
    const due = Math.max(restedAt, Math.min(now + REST_MS, owedSince + LONGEST_WAIT_MS));
    clearTimeout(timer);
    timer = setTimeout(() => {
      shoot().catch((error) => console.warn("graphwidget could not save its picture", error));
    }, due - now);
  }

  const changes = new MutationObserver(request);
  changes.observe(view, { subtree: true, childList: true, attributes: true, characterData: true });
  const resizes = new ResizeObserver(request);
  resizes.observe(view);
  view.addEventListener("scroll", request, { capture: true, signal: ended });
  ended.addEventListener("abort", () => {
    changes.disconnect();
    resizes.disconnect();
    clearTimeout(timer);
  });
}
