import { describe, expect, test } from "vitest";
import type { Numbers, Stats } from "../../src/protocol";
import { coloringOf } from "../../src/state/color/coloring";
import { familyOf } from "../../src/state/color/families";
import { inkOn, OFF_SCALE, RAMPS, sample } from "../../src/state/color/palettes";
import { formatBytes, formatCount, formatLevel, formatShape } from "../../src/text/short";
import { Builder } from "../layout/graphs";

const stats = (given: Partial<Stats>): Stats => ({
  ...{ min: 0, max: 0, mean: 0, std: 0, norm: 0, nan: 0, inf: 0, zeros: 0, exactRange: null },
  ...given,
});

describe("op families", () => {
  test.each([
    ["linear", "linear addmm aten.mm.default dot_general MatMul Gemm FULLY_CONNECTED embedding"],
    ["convolution", "conv2d conv_general_dilated ConvTranspose DEPTHWISE_CONV_2D Convolution"],
    ["attention", "scaled_dot_product_attention ScaledDotProductAttention MultiHeadAttention"],
    ["normalization", "layer_norm BatchNormalization RMSNorm _native_batch_norm_legit_no_training"],
    ["activation", "relu_ LeakyRelu LOGISTIC log_softmax aten::gelu tanh HARD_SWISH pd_op.silu"],
    ["elementwise", "add_ aten.add.Tensor MUL rsub integer_pow select_n Multiply Erf masked_fill"],
    ["reduction", "sum reduce_max ReduceMean MAX_POOL_2D argmax cross_entropy mse_loss norm"],
    ["shape", "view Reshape CONCATENATION broadcast_in_dim convert_element_type getitem T AsType"],
    [null, "my_kernel If while_loop constructor"],
  ])("%s", (family, ops) => {
    const names = ops.split(" ");
    expect(names.filter((op) => familyOf(op) !== family)).toEqual([]);
  });
});

function luminance(hex: string): number {
  const [red, green, blue] = [1, 3, 5]
    .map((at) => Number.parseInt(hex.slice(at, at + 2), 16) / 255)
    .map((share) => (share <= 0.04045 ? share / 12.92 : ((share + 0.055) / 1.055) ** 2.4));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

test.each(
  Object.values(RAMPS)
    .flatMap(Object.values)
    .map((ramp) => [ramp]),
)("ramp %# can be read by lightness alone, and so can text on it", (ramp) => {
  const colors = Array.from({ length: 25 }, (_, step) => sample(ramp, step / 24));
  const steps = colors.slice(1).map((color, at) => luminance(color) - luminance(colors[at]));
  expect(new Set(steps.map(Math.sign)).size).toBe(1);
  for (const color of colors) {
    const [a, b] = [luminance(color) + 0.05, luminance(inkOn(color)) + 0.05];
    expect(Math.max(a / b, b / a)).toBeGreaterThan(4);
  }
});

describe("a scale of gradient norms", () => {
  const norms = [1e-8, 1e-4, 1, 0, Infinity, 0.25];
  const builder = new Builder();
  const nodes = norms.map(() => builder.node("op", "neg"));
  const numbers = {
    stats: (row: number) => stats({ norm: norms[row], nan: Number(row === 5) }),
  } as unknown as Numbers;
  const coloring = coloringOf(
    "grad",
    builder.graph,
    () => numbers,
    null,
    "light",
    () => "",
  );
  const ramp = RAMPS.magnitude.light;

  test("is logarithmic, with zero and NaN off the scale", () => {
    const colors = nodes.map((node) => coloring.node(node)?.color);
    expect(colors).toEqual([ramp[0], ramp[3], ramp[6], OFF_SCALE.zero, ramp[6], OFF_SCALE.flawed]);
    expect(coloring.legend).toMatchObject({ ticks: ["1e-8", "1e-4", "1"] });
  });

  test("gives a folded cluster the geometric mean", () => {
    expect(coloring.group([nodes[0], nodes[2], nodes[3]])?.text).toBe("grad 1e-4");
    expect(coloring.group([nodes[3]])?.text).toBe("grad 0");
    expect(coloring.group(nodes)?.text).toBe("grad NaN");
  });
});

test("short texts", () => {
  expect([999, 999_700, 124_439_808].map(formatCount)).toEqual(["999", "1M", "124M"]);
  expect([24, 3 << 20].map(formatBytes)).toEqual(["24 B", "3 MiB"]);
  expect([0, Math.fround(0.01), 1234.5, 2.5e7].map(formatLevel)).toEqual([
    "0",
    "0.01",
    "1235",
    "2.5e7",
  ]);
  expect([[], ["batch", null, 3], null].map(formatShape)).toEqual(["scalar", "batch×?×3", ""]);
});
