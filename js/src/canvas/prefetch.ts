/** While the user reads a picture, has the folded groups in view laid out, so a click need not wait. */

import { effect, signal } from "@preact/signals";
import type { GroupItem } from "../graph";
import { nearestFirst, overlaps } from "./camera/geometry";
import type { Stage } from "./stage";

/** Before each group, so that the work never comes between two frames of a pan. */
const PAUSE_MS = 25;
const MOST_GROUPS = 16;

function foldedInView({ parts, visible }: Stage): GroupItem[] {
  const cards = parts.peek()?.cards.filter((card) => overlaps(card, visible.peek())) ?? [];
  return nearestFirst(cards, visible.peek())
    .flatMap(({ box: { item, inside } }) => (item.kind === "group" && !inside ? [item] : []))
    .slice(0, MOST_GROUPS);
}

async function pause(outdated: AbortSignal): Promise<void> {
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  outdated.throwIfAborted();
}

async function prefetchAll(stage: Stage, outdated: AbortSignal): Promise<void> {
  await pause(outdated);
  for (const group of foldedInView(stage)) {
    await stage.store.prefetch(group, outdated);
    await pause(outdated);
  }
}

export function prefetchLayouts(stage: Stage, view: Element, lifetime: AbortSignal): void {
  // All the views of a notebook share one engine.
  const isOnScreen = signal(false);
  const observer = new IntersectionObserver((entries) => {
    isOnScreen.value = entries.at(-1)?.isIntersecting ?? false;
  });
  observer.observe(view);
  const stop = effect(() => {
    if (!isOnScreen.value || stage.state.value !== "ready" || !stage.whole.value) return;
    stage.visible.value;
    stage.picture.value;
    const outdated = new AbortController();
    // A real fault comes again, and is shown, if the user opens that group.
    prefetchAll(stage, outdated.signal).catch(() => {});
    return () => outdated.abort();
  });
  lifetime.addEventListener("abort", () => {
    observer.disconnect();
    stop();
  });
}
