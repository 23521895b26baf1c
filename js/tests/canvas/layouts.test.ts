import { signal } from "@preact/signals";
import { expect, test } from "vitest";
import type { LayoutRequest, Scene } from "../../src/layout";
import { createLayouts, type Wish } from "../../src/state/layouts";
import { requestFor, treeOf } from "../layout/checks";
import { residualChain } from "../layout/graphs";

const tree = treeOf(residualChain(4));
const aMoment = () => new Promise((resolve) => setTimeout(resolve));

/** Layouts that finish when the test says so. */
function setUp() {
  const calls: { request: LayoutRequest; finish(): void; fail(error: Error): void }[] = [];
  const wish = signal<Wish>(requestFor(tree));
  const lifetime = new AbortController();
  const layout = (request: LayoutRequest) =>
    new Promise<Scene>((resolve, fail) => {
      calls.push({
        request,
        fail,
        finish: () => resolve({ direction: request.direction } as Scene),
      });
    });
  return { calls, wish, lifetime, layouts: createLayouts(wish, layout, lifetime.signal) };
}

test("a late answer never replaces a newer one", async () => {
  const { calls, wish, layouts } = setUp();
  await aMoment();
  wish.value = { ...wish.value, direction: "LR" };
  await aMoment();
  calls[1].finish();
  calls[0].finish();
  await aMoment();
  expect(calls[0].request.signal?.aborted).toBe(true);
  expect(layouts.picture.value?.scene.direction).toBe("LR");
  expect(layouts.current.value).toBe(true);
  wish.value = { ...wish.value, direction: "BT" };
  expect(layouts.current.value).toBe(false);
});

test("changes that come together make one layout", async () => {
  const { calls, wish } = setUp();
  wish.value = { ...wish.value, direction: "LR" };
  wish.value = { ...wish.value, direction: "RL" };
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
  const { calls, wish, lifetime } = setUp();
  await aMoment();
  lifetime.abort();
  wish.value = { ...wish.value, direction: "LR" };
  await aMoment();
  expect(calls.map(({ request }) => request.signal?.aborted)).toEqual([true]);
});
