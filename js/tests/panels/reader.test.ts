import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { TensorReader } from "../../src/panels/tensor/reader";
import type { NdArray, TensorAddress, Window } from "../../src/protocol";
import { numbered } from "./tensors";

const SHAPE = [1000, 10];
const rows = (from: number, to: number): Window => [
  [from, to, 1],
  [0, 10, 1],
];

const unused = () => Promise.reject(new Error("unused"));

/** A kernel that answers when the test says so. */
function setUp() {
  const asked: { window: Window; signal: AbortSignal; answer(): Promise<unknown>; fail(): void }[] =
    [];
  const host = {
    window: (_: TensorAddress, window: Window, signal: AbortSignal) =>
      new Promise<NdArray>((resolve, reject) => {
        signal.addEventListener("abort", () => reject(signal.reason));
        const answer = () => {
          resolve(numbered(SHAPE, window));
          return vi.advanceTimersByTimeAsync(0);
        };
        asked.push({ window, signal, answer, fail: () => reject(new Error("It has changed.")) });
      }),
    profile: unused,
    pooled: unused,
    largest: unused,
    labels: unused,
  };
  const newReader = () =>
    new TensorReader(host, { row: 0, part: "value" }, numbered(SHAPE, rows(0, 2)));
  return { asked, newReader, reader: newReader() };
}

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test("the preview answers without the kernel", () => {
  const { asked, reader } = setUp();
  reader.want("grid", rows(1, 2));
  expect(asked).toEqual([]);
  expect([reader.element([1, 3])?.value, reader.element([2, 3])]).toEqual([13, null]);
});

test("windows that were scrolled past are never requested", async () => {
  const { asked, reader } = setUp();
  for (let row = 10; row <= 500; row += 10) reader.want("grid", rows(row, row + 10));
  await asked[0]?.answer();
  expect(asked.map(({ window }) => window)).toEqual([rows(10, 20), rows(500, 510)]);
  expect(reader.element([500, 0])).toBeNull();
});

test("a late reply leaves a newer one in place", async () => {
  const { asked, reader } = setUp();
  reader.want("picture", rows(10, 20));
  reader.want("grid", rows(700, 710));
  await asked[1]?.answer();
  await asked[0]?.answer();
  expect([reader.element([700, 1])?.value, reader.element([10, 1])?.value]).toEqual([7001, 101]);
});

test("scrolling forgets old windows, but not one that is still on show", async () => {
  const { asked, reader } = setUp();
  for (let row = 100; row < 200; row += 10) {
    reader.want("grid", rows(row, row + 10));
    await asked.at(-1)?.answer();
    if (row === 100) reader.want("element", rows(105, 106));
  }
  expect(asked).toHaveLength(10);
  expect([reader.element([105, 0])?.value, reader.element([115, 0])]).toEqual([1050, null]);
});

test("a busy kernel is reported, at once by the next step's reader, until it answers", async () => {
  const { asked, reader, newReader } = setUp();
  reader.want("grid", rows(10, 20));
  expect(reader.waiting.value).toBe(false);
  await vi.advanceTimersByTimeAsync(1000);
  expect(reader.waiting.value).toBe(true);

  reader.close();
  await vi.advanceTimersByTimeAsync(0);
  expect([asked[0]?.signal.aborted, reader.problem.value]).toEqual([true, null]);
  const next = newReader();
  next.want("grid", rows(10, 20));
  expect(next.waiting.value).toBe(true);
  await asked[1]?.answer();
  expect(next.waiting.value).toBe(false);
});

test("a refusal is passed on in the kernel's words", async () => {
  const { asked, reader } = setUp();
  reader.want("grid", rows(10, 20));
  asked[0]?.fail();
  await vi.advanceTimersByTimeAsync(0);
  expect(reader.problem.value).toBe("It has changed.");
});
