/** Long work that can pause, so that a large graph does not freeze the page around it. */

/** It yields wherever it may be paused. */
export type Steps<T> = Generator<void, T>;

const SLICE_MS = 30;

export function atOnce<T>(steps: Steps<T>): T {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/** Work that fits into one slice is not put off at all. */
export async function inSlices<T>(steps: Steps<T>, signal?: AbortSignal): Promise<T> {
  for (let start = performance.now(); ; ) {
    const step = steps.next();
    if (step.done) return step.value;
    if (performance.now() - start < SLICE_MS) continue;
    await nextTask();
    signal?.throwIfAborted();
    start = performance.now();
  }
}

/** Not a timer, which waits for a second in a tab that is hidden. */
export function nextTask(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}
