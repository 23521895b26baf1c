import { expect, test } from "vitest";
import { findExtreme } from "../../src/panels/tensor/extremes";
import { MAX_WINDOW_ELEMENTS, type Window } from "../../src/protocol";
import { readWindow } from "../../src/protocol/arrays";

const shape = [3, 2, 300_000];
const data = new Float32Array(3 * 2 * 300_000);
const offsetOf = ([i, j, k]: number[]) => (i * 2 + j) * 300_000 + k;
data[offsetOf([0, 0, 5])] = 9;
data[offsetOf([2, 1, 299_998])] = 7;
data[offsetOf([2, 1, 299_999])] = 8;
data[offsetOf([1, 1, 2])] = Number.NaN;

async function read(window: Window) {
  const array = readWindow("float32", shape, new Uint8Array(data.buffer), window);
  expect(array.data.length).toBeLessThanOrEqual(MAX_WINDOW_ELEMENTS);
  return array;
}

test.each([
  [1, [2, 1, 299_999]],
  [2, [2, 1, 299_998]],
])(
  "the largest of a slice with step %i, beyond one window",
  async (step, expected) => {
    const window: Window = [
      [1, 3, 1],
      [0, 2, 1],
      [0, 300_000, step],
    ];
    expect(await findExtreme(window, "max", read, Number.isFinite)).toEqual(expected);
    expect(await findExtreme(window, "min", read, Number.isFinite)).toEqual([1, 0, 0]);
  },
  60_000,
);
