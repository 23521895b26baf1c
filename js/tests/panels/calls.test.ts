import { expect, test } from "vitest";
import { tellingPoints } from "../../src/panels/calls/thinning";
import { atOnce } from "../../src/protocol";

test("a thinned curve keeps its ends, its spikes, a gap, a NaN and a zero", () => {
  const points = Array.from({ length: 300_001 }, (_, step) => ({
    step,
    y: (5 + Math.sin(step)) as number | null,
    nonfinite: "",
    isZero: false,
  }));
  points[1001].y = 1e9;
  points[1002].y = -1e9;
  points[1003].y = null;
  points[1004].nonfinite = "1 NaN";
  points[1005].isZero = true;
  const kept = atOnce(tellingPoints(points, (point) => point));
  expect(kept).toEqual(expect.arrayContaining([0, 1001, 1002, 1003, 1004, 1005, 300_000]));
  expect(kept.length).toBeLessThan(1000);
});
