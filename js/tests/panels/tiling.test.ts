import { expect, test } from "vitest";
import { tilingsOf } from "../../src/panels/tensor/tiling";
import { Builder } from "../layout/graphs";

test.each([
  ["softmax", [1, 12, 5, 9], "All 12 heads", [1, 2, 3]],
  ["conv2d", [8, 64, 56, 56], "All 64 channels", [1, 2, 3]],
  ["conv2d", [64, 56, 56], "All 64 channels", [0, 1, 2]],
  ["conv_general_dilated", [8, 28, 28, 32], "All 32 channels", [3, 1, 2]],
  ["parameter", [64, 3, 7, 7], "All 64 filters", [0, 2, 3]],
  ["parameter", [3, 3, 16, 32], "All 32 filters", [3, 0, 1]],
  ["linear", [4, 32, 768], "All 4 slices", [0, 1, 2]],
])("%s %j offers %s", (op, shape, label, axes) => {
  const node = new Builder().node(op === "parameter" ? op : "op", op);
  expect(tilingsOf(shape, node)[0]).toMatchObject({ label, axes });
});

test("a matrix has nothing to tile", () => {
  expect(tilingsOf([1, 32, 768], new Builder().node("op", "linear"))).toEqual([]);
});
