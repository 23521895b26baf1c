/** Sorts the op names of PyTorch, JAX, NumPy, MLX, ONNX, TFLite, Paddle and MindSpore into families. */

export const FAMILIES = [
  "linear",
  "convolution",
  "attention",
  "normalization",
  "activation",
  "elementwise",
  "reduction",
  "shape",
] as const;

export type Family = (typeof FAMILIES)[number];

const words = (list: string) => new RegExp(`^(${list.trim().split(/\s+/).join("|")})$`);

/** The first match wins. Names are in lower case, without namespace or underscores. */
const RULES: readonly (readonly [Family, RegExp])[] = [
  ["attention", /attention|attn|^sdpa$|rope$|rotary/],
  ["convolution", /conv(?!ert)/],
  ["reduction", /pool|loss$|crossentropy|^reduce|^(linalg)?(vector|matrix)?norm$/],
  ["normalization", /norm(ali[sz](e|ation))?(legit.*|v\d|grad|backward)?$|^lrn$/],
  ["linear", /matmul|gemm|^embedding|lstm|^gru|^rnn|^lookuptable|^q?linear$/],
  ["linear", words("bilinear dense fc fullyconnected dot dotgeneral vdot tensordot einsum")],
  ["linear", words("b?mm mv add(b?mm|mv) baddbmm outer inner kron")],
  ["activation", /relu|gelu|sigmoid|softmax|swish|glu$|dropout|shrink$/],
  ["activation", words("[cs]?elu silu mish (hard)?tanh logistic soft(plus|sign|min) threshold")],
  ["reduction", words("(nan)?(sum|mean|prod|max|min|median|std|var) a(rg)?(max|min) all any")],
  ["reduction", words("cum.* logsumexp varmean topk.* (arg)?sort countnonzero trace")],
  [
    "shape",
    /reshape|transpose|squeeze|concat|split|slice|gather|scatter|broadcast|^index|pad(v\d|\dd)?$/,
  ],
  ["shape", words("view.* unsafeview (un)?flatten.* permute m?t swapaxes move(axis|dim) expand.*")],
  ["shape", words("[hv]?stack unstack (un)?pack cat chunk unbind narrow [gs]etitem take.* tile")],
  ["shape", words("repeat.* flip rev(erse)? roll contiguous clone copy detach alias identity")],
  ["shape", words("to(copy)? type(as)? as(type|strided|array) cast convert.* float half double")],
  [
    "shape",
    words("bfloat16 long int bool cpu cuda deviceput stopgradient shape size tri[lu] select"),
  ],
  ["shape", words("resize.* upsample.* interpolate (un)?fold pixel(un)?shuffle (de)?quantize.*")],
  ["elementwise", /^(elementwise|logical|bitwise)/],
  ["elementwise", words("[ri]?(add|sub|mul|div|truediv|floordiv|mod|pow|and|or|xor)(v\\d|n|any)?")],
  [
    "elementwise",
    words("subtract multiply (true|floor|real)?div(ide)? power integerpow remainder"),
  ],
  [
    "elementwise",
    words("neg(ative)? abs(olute)? sign r?sqrt square.* reciprocal exp(2|m1)? erfc?"),
  ],
  ["elementwise", words("log(2|10|1p|addexp)? (a|arc)?(sin|cos|tan)[h2]? floor ceil round scale")],
  ["elementwise", words("clamp.* clip.* m(ax|in)imum where select(n|v2) maskedfill lerp biasadd")],
  [
    "elementwise",
    words("eq ne [lg][te] (not)?equal (less|greater).* not invert is(nan|inf|finite)"),
  ],
  ["elementwise", words("addc(mul|div) nantonum rem fmod")],
];

/** `aten::add_.Tensor`, `aten.add.default`, `pd_op.add` and `ADD` all become `add`. */
function bareName(op: string): string {
  const parts = op.split(/::|[./]/);
  const name = parts[0] === "aten" || parts[0] === "prims" ? parts[1] : parts.at(-1);
  return (name ?? op).toLowerCase().replace(/[^a-z0-9]/g, "");
}

export function familyOf(op: string): Family | null {
  const name = bareName(op);
  return RULES.find(([, pattern]) => pattern.test(name))?.[0] ?? null;
}
