import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { syncSettings } from "../src/host/settings-sync";
import type { WidgetModel } from "../src/host/widget-model";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function synced() {
  const traits: Record<string, unknown> = { open_clusters: [], selected: null };
  const listeners = new Map<string, () => void>();
  const set = (name: string, value: unknown) => {
    traits[name] = value;
    listeners.get(`change:${name}`)?.();
  };
  const model = { get: (name: string) => traits[name], set } as WidgetModel;
  const saved: unknown[] = [];
  const lifetime = new AbortController();
  const listen = (event: string, listener: () => void) => void listeners.set(event, listener);
  const host = syncSettings(model, listen, lifetime.signal, () => {
    const { open_clusters, selected } = traits;
    saved.push({ open_clusters, selected });
  });
  return { ...host, fromPython: set, saved, lifetime, traits };
}

test("a fold shows at once, outlasts another trait's change, and reaches Python", () => {
  const { settings, update, fromPython, saved } = synced();
  update({ open_clusters: ["a"] });
  fromPython("selected", 3);
  expect(settings.open_clusters.value).toEqual(["a"]);
  vi.runAllTimers();
  expect(saved).toEqual([{ open_clusters: ["a"], selected: 3 }]);
});

test("Python's later word beats a fold that was not sent yet", () => {
  const { settings, update, fromPython, saved } = synced();
  update({ open_clusters: ["a"] });
  fromPython("open_clusters", ["b"]);
  vi.runAllTimers();
  expect([settings.open_clusters.value, saved]).toEqual([["b"], []]);
});

test("a selection, or the end of the view, takes a waiting fold along", () => {
  const { update, saved, lifetime } = synced();
  update({ open_clusters: ["a"] });
  update({ selected: 1 });
  update({ open_clusters: [] });
  lifetime.abort();
  expect(saved).toEqual([
    { open_clusters: ["a"], selected: 1 },
    { open_clusters: [], selected: 1 },
  ]);
});

test("each change names the revision that it was made on", () => {
  const { update, fromPython, traits } = synced();
  fromPython("_revisions", { selected: 2, direction: 1 });
  update({ selected: 1 });
  fromPython("_revisions", { selected: 3, direction: 4 });
  update({ direction: "LR" });
  expect(traits._seen).toMatchObject({ selected: 2, direction: 4 });
});
