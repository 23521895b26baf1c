import { signal } from "@preact/signals";
import { expect, test } from "vitest";
import type { LayoutRequest, Scene } from "../../src/layout";
import { createLayouts, type LayoutInput } from "../../src/state/layouts";
import { requestFor, treeOf } from "../layout/checks";
import { residualChain } from "../layout/graphs";

const tree = treeOf(residualChain(4));
const aMoment = () => new Promise((resolve) => setTimeout(resolve));

/** Layouts that finish when the test says so. */
function setUp() {
  const calls: { request: LayoutRequest; finish(): void; fail(error: Error): void }[] = [];
  const input = signal<LayoutInput>(requestFor(tree));
  const lifetime = new AbortController();
  const layout = (request: LayoutRequest) =>
    new Promise<Scene>((resolve, fail) => {
      calls.push({
        request,
        fail,
        finish: () => resolve({ direction: request.direction } as Scene),
      });
    });
  return { calls, input, lifetime, layouts: createLayouts(input, layout, lifetime.signal) };
}

test("a late answer never replaces a newer one", async () => {
  const { calls, input, layouts } = setUp();
  await aMoment();
  input.value = { ...input.value, direction: "LR" };
  await aMoment();
  calls[1].finish();
  calls[0].finish();
  await aMoment();
  expect(calls[0].request.signal?.aborted).toBe(true);
  expect(layouts.picture.value?.scene.direction).toBe("LR");
  expect(layouts.current.value).toBe(true);
  input.value = { ...input.value, direction: "BT" };
  expect(layouts.current.value).toBe(false);
});

test("changes that come together make one layout", async () => {
  const { calls, input } = setUp();
  input.value = { ...input.value, direction: "LR" };
  input.value = { ...input.value, direction: "RL" };
  await aMoment();
  expect(calls.map(({ request }) => request.direction)).toEqual(["RL"]);
});

test("a failure is told, and another try clears it", async () => {
  const { calls, layouts } = setUp();
  await aMoment();
  calls[0].fail(new Error("The engine crashed."));
  await aMoment();
  expect(layouts.problem.value).toBe("The engine crashed.");
  layouts.retry();
  await aMoment();
  calls[1].finish();
  await aMoment();
  expect([layouts.problem.value, layouts.current.value]).toEqual([null, true]);
});

test("closing the view aborts its layout and starts no other", async () => {
  const { calls, input, lifetime } = setUp();
  await aMoment();
  lifetime.abort();
  input.value = { ...input.value, direction: "LR" };
  await aMoment();
  expect(calls.map(({ request }) => request.signal?.aborted)).toEqual([true]);
});
