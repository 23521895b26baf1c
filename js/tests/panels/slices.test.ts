import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { colorScale, SPECIAL_COLORS } from "../../src/panels/tensor/colors";
import { parseIndex, sliceText } from "../../src/panels/tensor/index-text";
import { covers } from "../../src/panels/tensor/patch";
import { pictureOf, scalarsOf } from "../../src/panels/tensor/picture";
import { planeOf } from "../../src/panels/tensor/plane";
import { cornerOf } from "../../src/panels/tensor/preview";
import { contains, lengthOf, single, sliceThrough } from "../../src/panels/tensor/slice";
import { MAX_WINDOW_ELEMENTS, type Profile } from "../../src/protocol";
import { product } from "../../src/text/quantities";
import { numbered } from "./tensors";

const SHAPE = [2, 12, 8, 8];

function normalized(text: string, shape = SHAPE) {
  const parsed = parseIndex(text, shape);
  return "problem" in parsed ? parsed.problem : sliceText(parsed.slice, shape);
}

describe("a typed index", () => {
  test.each([
    ["[0, 3, :, :]", "[0, 3, :, :]"],
    ["0,3", "[0, 3, :, :]"],
    ["(-1, -1,)", "[1, 11, :, :]"],
    ["[1, ..., -2]", "[1, :, :, 6]"],
    ["[0, 2:-2:3, -99:99, 5:6]", "[0, 2:10:3, :, 5]"],
    ["[0, 0, :, :, ...]", "[0, 0, :, :]"],
    ["[0, 0, ::99999999999999999999999, :]", "[0, 0, 0, :]"],
  ])("%s means %s", (text, meaning) => expect(normalized(text)).toBe(meaning));

  test.each([
    ["[0, 12]", /12 is out of range for axis 1/],
    ["[-3]", /out of range for axis 0/],
    ["[0, 0, 0, 0, 0]", /has 4 axes/],
    ["[..., 0, ...]", /only one/],
    ["[0, 5:5]", /selects nothing/],
    ["[0, ::0]", /step/],
    ["[0,,1]", /Cannot read/],
    ["[1.5]", /Cannot read/],
    ["[1 + 1]", /Cannot read/],
    ["[:]", /leaves 4 axes/],
  ])("%s is refused", (text, problem) => expect(normalized(text)).toMatch(problem));

  test("of integers alone names an element, within its plane", () => {
    expect(parseIndex("[1, 3, -1, 2]", SHAPE)).toEqual({
      element: [1, 3, 7, 2],
      slice: sliceThrough(SHAPE, [2, 3], [1, 3]),
    });
  });
});

const slices = fc
  .array(fc.integer({ min: 1, max: 9 }), { minLength: 1, maxLength: 5 })
  .chain((shape) =>
    fc.record({
      shape: fc.constant(shape),
      axes: fc.shuffledSubarray([...shape.keys()], { maxLength: Math.min(2, shape.length) }),
      step: fc.integer({ min: 1, max: 3 }),
    }),
  )
  .map(({ shape, axes, step }) => {
    const { spans } = sliceThrough(
      shape,
      axes,
      shape.map((size) => size - 1),
    );
    return { shape, slice: { axes, spans: spans.map(([from, to]) => [from, to, step] as const) } };
  });

test("a plane shows each element of its slice once, under its own index", () => {
  fc.assert(
    fc.property(slices, ({ shape, slice }) => {
      const plane = planeOf(slice, 4);
      const window = plane.windowOf({ row: 0, column: 0 }, { row: 32, column: 16 });
      const patch = { window, array: numbered(shape, window) };
      const expected: number[] = [];
      for (let row = 0; row < plane.rows; row++) {
        for (let column = 0; column < plane.columns; column++) {
          const index = plane.indexAt(row, column);
          if (!index) continue;
          expect(contains(slice, index) && covers(patch, index.map(single))).toBe(true);
          expect(plane.cellOf(index)).toEqual({ row, column });
          expected.push(index.reduce((flat, at, axis) => flat * (shape[axis] ?? 0) + at, 0));
        }
      }
      expect(scalarsOf(plane, patch)).toEqual(expected);
      expect(new Set(expected).size).toBe(product(slice.spans.map(lengthOf)));
    }),
  );
});

test("a picture fits one request and its room, and its cells leave no element out", () => {
  const sizes = fc.array(
    fc.oneof(fc.integer({ min: 2, max: 70 }), fc.integer({ min: 2, max: 4e7 })),
    {
      minLength: 1,
      maxLength: 3,
    },
  );
  fc.assert(
    fc.property(sizes, fc.integer({ min: 120, max: 3000 }), (shape, room) => {
      const slice = sliceThrough(shape, [...shape.keys()]);
      const picture = pictureOf(slice, { width: room, height: 176 }, 0);
      const lengths = picture.cells.map(lengthOf);
      expect(product(lengths)).toBeLessThanOrEqual(MAX_WINDOW_ELEMENTS);
      expect(picture.width).toBeLessThanOrEqual(room);
      const { rows, columns } = picture.tiles[0].plane;
      expect(columns <= picture.width && rows <= picture.height).toBe(true);
      expect(picture.window.slice(-2)).toEqual(slice.spans.slice(-2));
      expect(
        picture.window.map((span, axis) => Math.ceil(lengthOf(span) / picture.blocks[axis])),
      ).toEqual(lengths);
    }),
  );
});

describe("colours", () => {
  const profile: Profile = {
    histogram: { low: -1, high: 2, counts: [] },
    masked: { count: 1, low: -1e4, high: -1e4 },
    places: {},
  };

  test("are centred on zero, whatever the mask, NaN and Inf", () => {
    const scalars = [-1, 0, 2, -1e4, Number.NaN, -Infinity];
    const scale = colorScale([scalars], profile, "light");
    expect([scale.low, scale.high]).toEqual([-2, 2]);
    expect(new Set(scalars.map(scale.colorOf)).size).toBe(scalars.length);
    expect(scale.colorOf(-1e4)).toBe(SPECIAL_COLORS.light.mask);
    expect(scale.colorOf(0)).toBe(colorScale([[5, 6]], null, "light").colorOf(0));
  });

  test("let a lone outlier saturate, and say so", () => {
    const scalars = [3000, ...Array.from({ length: 999 }, (_, at) => Math.sin(at))];
    expect(colorScale([scalars], null, "dark")).toMatchObject({
      high: expect.closeTo(1),
      clipsHigh: true,
    });
  });

  test("tell numbers apart that are all far below zero", () => {
    const scalars = Array.from({ length: 20 }, (_, at) => -1000 + at / 10);
    const scale = colorScale([scalars], null, "light");
    expect(new Set(scalars.map(scale.colorOf)).size).toBe(20);
    expect([scale.low, scale.high]).toEqual([-1000, -998.1]);
  });
});

test("a preview keeps rows apart, and says when it leaves elements out", () => {
  const preview = { dtype: "float32", shape: [1, 2, 3], data: Float32Array.of(1, 2, 3, 4, 5, 0.1) };
  const texts = (characters: number) =>
    cornerOf(preview, [1, 2, 3], characters).lines.map((line) => line.map(({ text }) => text));
  expect(texts(11)).toEqual([
    ["1.0", "2.0", "3.0"],
    ["4.0", "5.0", "0.1"],
  ]);
  expect(texts(7)).toEqual([
    ["1.0", "2.0"],
    ["4.0", "5.0"],
  ]);
  expect([11, 7].map((room) => cornerOf(preview, [1, 2, 3], room).elided)).toEqual([false, true]);
});
