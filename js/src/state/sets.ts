/** Sets that keep their identity while their members stay the same, so they cause no new layout. */

import { computed, type ReadonlySignal } from "@preact/signals";

export const areEqual = <T>(a: ReadonlySet<T>, b: ReadonlySet<T>) =>
  a.size === b.size && [...a].every((member) => b.has(member));

export function computedSet<T>(members: () => Iterable<T>): ReadonlySignal<ReadonlySet<T>> {
  let last: ReadonlySet<T> = new Set();
  return computed(() => {
    const next = new Set(members());
    if (!areEqual(next, last)) last = next;
    return last;
  });
}
