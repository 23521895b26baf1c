/** The inspector's share of the view. Its handle sets any, and a button a generous one. */

import { signal } from "@preact/signals";
import { oncePer } from "../../graph/memo";
import type { Store } from "../../state/store";

const WIDE_SHARE = 0.68;

/** Null until the user has chosen one. */
export const dockShareOf = oncePer((_: Store) => signal<number | null>(null));

export const isWidened = (store: Store): boolean => (dockShareOf(store).value ?? 0) > 0.55;

export function toggleWidth(store: Store): void {
  dockShareOf(store).value = isWidened(store) ? null : WIDE_SHARE;
}
