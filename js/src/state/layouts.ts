/** Keeps a laid-out scene in step with what is asked for. The newest request always wins. */

import { batch, computed, effect, type ReadonlySignal, signal } from "@preact/signals";
import type { LayoutRequest, Scene } from "../layout";

export type LayoutInput = Omit<LayoutRequest, "signal" | "onProgress">;

export interface Picture {
  input: LayoutInput;
  scene: Scene;
}

export interface Layouts {
  /** The last picture that was finished. */
  picture: ReadonlySignal<Picture | null>;
  /** `picture` is the one that is asked for now. */
  current: ReadonlySignal<boolean>;
  progress: ReadonlySignal<{ done: number; total: number } | null>;
  /** Why the latest layout failed. */
  problem: ReadonlySignal<string | null>;
  stop(): void;
  retry(): void;
}

export function createLayouts(
  input: ReadonlySignal<LayoutInput | null>,
  layout: (request: LayoutRequest) => Promise<Scene>,
  lifetime: AbortSignal,
): Layouts {
  const picture = signal<Picture | null>(null);
  const progress = signal<{ done: number; total: number } | null>(null);
  const problem = signal<string | null>(null);
  const attempts = signal(0);
  let running = new AbortController();

  async function run(asked: LayoutInput, { signal: cancelled }: AbortController) {
    try {
      // Changes that arrive together, as from one cell, make one layout.
      await Promise.resolve();
      if (cancelled.aborted) return;
      const scene = await layout({
        ...asked,
        signal: cancelled,
        onProgress(done, total) {
          if (!cancelled.aborted) progress.value = { done, total };
        },
      });
      if (!cancelled.aborted) picture.value = { input: asked, scene };
    } catch (error) {
      if (!cancelled.aborted) problem.value = error instanceof Error ? error.message : `${error}`;
    }
  }

  const stopFollowing = effect(() => {
    const asked = input.value;
    attempts.value;
    const controller = new AbortController();
    running = controller;
    batch(() => {
      problem.value = null;
      progress.value = null;
    });
    if (asked) void run(asked, controller);
    return () => controller.abort();
  });
  lifetime.addEventListener("abort", stopFollowing);

  return {
    picture,
    current: computed(() => input.value !== null && picture.value?.input === input.value),
    progress,
    problem,
    stop() {
      running.abort();
      problem.value = "The layout was cancelled.";
    },
    retry() {
      attempts.value++;
    },
  };
}
