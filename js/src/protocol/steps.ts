/** Long work that can pause, so that a large graph does not freeze the page around it. */

/** It yields wherever it may be paused. */
export type Steps<T> = Generator<void, T>;

const SLICE_MS = 30;
export const ITEMS_IN_STEP = 2048;

export function atOnce<T>(steps: Steps<T>): T {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/** Visits each item, also those that are added meanwhile. */
export function* each<T>(items: Iterable<T>, visit: (item: T, index: number) => void): Steps<void> {
  let index = 0;
  for (const item of items) {
    visit(item, index++);
    if (index % ITEMS_IN_STEP === 0) yield;
  }
}

/** Works until it is done, or until the page needs its turn. */
export function oneSlice<T>(steps: Steps<T>): IteratorResult<void, T> {
  for (const start = performance.now(); ; ) {
    const step = steps.next();
    if (step.done || performance.now() - start >= SLICE_MS) return step;
  }
}

/** Work that fits into one slice is not put off at all. */
export async function inSlices<T>(steps: Steps<T>, signal?: AbortSignal): Promise<T> {
  for (;;) {
    const step = oneSlice(steps);
    if (step.done) return step.value;
    await nextTask();
    signal?.throwIfAborted();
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
