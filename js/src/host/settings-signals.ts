/** One signal per trait. */

import { batch, type Signal, signal } from "@preact/signals";
import type { Settings } from "../protocol";

export const SETTING_NAMES = [
  "selected",
  "selected_output",
  "selected_cluster",
  "expanded",
  "open_clusters",
  "_opening",
  "_focus",
  "color_by",
  "_custom_colors",
  "direction",
  "height",
  "show_values",
  "show_constants",
  "show_shape_ops",
  "step",
] as const satisfies readonly (keyof Settings)[];

export type SettingsSignals = { readonly [K in keyof Settings]: Signal<Settings[K]> };

export function settingsSignals(read: (name: keyof Settings) => unknown): SettingsSignals {
  const entries = SETTING_NAMES.map((name) => [name, signal(read(name) ?? null)]);
  return Object.fromEntries(entries) as SettingsSignals;
}

function areAlike(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b) && a.length !== b.length) return false;
  return JSON.stringify(a) === JSON.stringify(b);
}

/** A list that comes back from Python with the same content wakes nobody. */
export function assignSettings(signals: SettingsSignals, patch: Partial<Settings>): void {
  batch(() => {
    for (const name of SETTING_NAMES) {
      const target: Signal<unknown> = signals[name];
      const value = patch[name];
      if (value !== undefined && !areAlike(value, target.peek())) target.value = value;
    }
  });
}
