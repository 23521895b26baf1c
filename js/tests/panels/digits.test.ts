import fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { Elements, Stats } from "../../src/protocol";
import {
  elementAt,
  exactElement,
  exactFloat,
  ROUNDED_LENGTH,
  roundedElement,
  roundedFloat,
  scalarOf,
} from "../../src/text/digits";
import { momentText, percent } from "../../src/text/quantities";

const first = (dtype: string, data: Elements) => elementAt({ dtype, shape: [1], data }, 0);

describe("exact digits", () => {
  test.each([
    [0.1, "0.1"],
    [1 / 3, "0.33333334"],
    [16777216, "16777216.0"],
    [1e-5, "1e-05"],
    [1e-45, "1e-45"],
    [-3.4028234663852886e38, "-3.4028235e+38"],
    [-0, "-0.0"],
    [Number.NaN, "NaN"],
    [-Infinity, "-Inf"],
  ])("float32 %s reads %s", (value, text) => {
    expect(exactElement(first("float32", Float32Array.of(value)))).toBe(text);
  });

  test("every float reads back to its own bits", () => {
    const finite = { noNaN: true, noDefaultInfinity: true };
    fc.assert(
      fc.property(fc.float(finite), fc.double(finite), (single, double) => {
        expect(Math.fround(Number(exactFloat(single, true)))).toBe(single);
        expect(Number(exactFloat(double))).toBe(double);
      }),
      { numRuns: 3000 },
    );
  });

  test("integers are never rounded", () => {
    const element = first("int64", BigInt64Array.of(2n ** 53n + 1n));
    expect([exactElement(element), roundedElement(element)]).toEqual([
      "9007199254740993",
      "9007199254740993",
    ]);
    expect(exactElement(first("bool", Uint8Array.of(1)))).toBe("True");
  });

  test("complex numbers keep the sign of each part, and count by magnitude", () => {
    expect(exactElement(first("complex64", Float32Array.of(0.1, -0)))).toBe("0.1-0.0j");
    expect(scalarOf(first("complex128", Float64Array.of(3, 4)))).toBe(5);
    expect(scalarOf(first("complex128", Float64Array.of(Infinity, Number.NaN)))).toBeNaN();
  });
});

describe("rounded digits", () => {
  test.each([
    [1234.4, "1234"],
    [39995.004, "39995"],
    [Math.fround(0.1), "0.1"],
    [4e6, "4e6"],
    [4000001, "4.000e6"],
    [2, "2.0"],
    [2.00001, "2.000"],
    [0.00012346, "1.235e-4"],
    [Number.MAX_VALUE, "1.798e308"],
  ])("%s reads %s", (value, text) => expect(roundedFloat(value)).toBe(text));

  test("are close, and fit a cell of the grid", () => {
    fc.assert(
      fc.property(fc.float({ noNaN: true, noDefaultInfinity: true }), (value) => {
        const text = roundedElement({ kind: "float", value, single: true });
        expect(Math.abs(Number(text) - value)).toBeLessThanOrEqual(Math.abs(value) * 5.001e-3);
        expect(text.length).toBeLessThanOrEqual(ROUNDED_LENGTH);
      }),
    );
  });
});

test("a share is 0% or 100% only when it is exactly that", () => {
  const shares = [0, 1, 500_000, 999_999, 1_000_000].map((part) => percent(part, 1_000_000));
  expect(shares).toEqual(["0%", "<0.1%", "50%", ">99.9%", "100%"]);
});

test("the extremes of a tensor are spelled as its elements are", () => {
  const stats = { min: Math.fround(0.1), max: 2 ** 53, exactRange: null } as Stats;
  expect(momentText(stats, "min", "float32").exact).toBe("0.1");
  expect(momentText(stats, "min", "float64").exact).toBe("0.10000000149011612");
  const integers = { ...stats, exactRange: ["0", "9007199254740993"] as const };
  expect(momentText(integers, "max", "int64").short).toBe("9007199254740993");
});
