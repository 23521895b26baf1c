import fc from "fast-check";
import { expect, test } from "vitest";
import type { Profile, Window } from "../../src/protocol";
import { pool, rank } from "../../src/protocol/slices";

const FILL = -1e9;
const PROFILE: Profile = {
  histogram: null,
  masked: { count: 1, low: FILL, high: FILL },
  places: {},
};
// Rows 1, 3 and 5, and columns 2 to 8, of a 6 × 9 matrix.
const WINDOW: Window = [
  [1, 6, 2],
  [2, 9, 1],
];
const ROWS = [1, 3, 5];
const COLUMNS = [2, 3, 4, 5, 6, 7, 8];

const matrices = (...odd: number[]) =>
  fc.array(fc.oneof(fc.integer({ min: -9, max: 9 }), fc.constantFrom(...odd)), {
    minLength: 54,
    maxLength: 54,
  });
const arrayOf = (flat: number[]) => ({
  dtype: "float64",
  shape: [6, 9],
  data: Float64Array.from(flat),
});

test("an exported page pools without losing an extreme or a NaN to a mask", () => {
  fc.assert(
    fc.property(matrices(FILL, FILL, FILL, Number.NaN, Infinity, -Infinity), (flat) => {
      const blocks = [0, 2].flatMap((row) =>
        [0, 3, 6].map((column) => {
          const all = ROWS.slice(row, row + 2).flatMap((i) =>
            COLUMNS.slice(column, column + 3).map((j) => flat[9 * i + j]),
          );
          return all.every((each) => each === FILL) ? all : all.filter((each) => each !== FILL);
        }),
      );
      const expected = [Math.min, Math.max].flatMap((end) => blocks.map((block) => end(...block)));
      expect([...pool(arrayOf(flat), WINDOW, [2, 3], PROFILE).data]).toEqual(expected);
    }),
  );
});

test("and ranks as a stable sort would", () => {
  fc.assert(
    fc.property(matrices(FILL, -Infinity), (flat) => {
      const all = ROWS.flatMap((i) =>
        COLUMNS.map((j) => ({ index: [i, j], size: flat[9 * i + j] })),
      );
      const counted = all.filter(({ size }) => size > FILL);
      fc.pre(counted.length > 0);
      const best = counted.toSorted((a, b) => b.size - a.size).slice(0, 10);
      const ranking = rank(arrayOf(flat), WINDOW, PROFILE);
      expect(ranking.indices).toEqual(best.map(({ index }) => index));
      expect([...ranking.elements.data]).toEqual(best.map(({ size }) => size));
      const sum = counted.reduce((total, { size }) => total + Math.exp(size), 0);
      expect(ranking.logSumExp).toBeCloseTo(Math.log(sum));
    }),
  );
});
