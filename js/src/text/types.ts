/** Types, signatures and Python expressions as text. */

import type {
  DotAttrs,
  Finding,
  GraphNode,
  GraphValue,
  Meaning,
  Part,
  Shape,
  TensorPart,
} from "../protocol";

export function shapeText(shape: Shape | null): string {
  return shape === null ? "unknown" : `[${shape.map((size) => size ?? "?").join(", ")}]`;
}

/** The names in the order of the axes, such as `batch, token, _`. Null if none has one. */
export function axesText(meaning: Meaning | null): string | null {
  return meaning?.names.some(Boolean) ? meaning.names.map((name) => name ?? "_").join(", ") : null;
}

/** As Python's `repr` of a value has it: `float32[1, 3]`. */
export function typeText({ dtype, shape }: Pick<GraphValue, "dtype" | "shape">): string {
  return shape === null ? (dtype ?? "?") : `${dtype ?? ""}${shapeText(shape)}`;
}

const MOST_OPERANDS = 12;

function listed<T>(items: readonly T[], text: (item: T) => string): string[] {
  const more = items.length > MOST_OPERANDS ? ["…"] : [];
  return [...items.slice(0, MOST_OPERANDS).map(text), ...more];
}

export function callText({ op, inputs, attrs }: GraphNode): string {
  const operands = listed(inputs, (value) => value.name);
  return `${op}(${[...operands, ...attrs.map(([name, text]) => `${name}=${text}`)].join(", ")})`;
}

export function signatureText({ inputs, outputs }: GraphNode): string {
  const results = listed(outputs, typeText).join(", ");
  return inputs.length > 0 ? `(${listed(inputs, typeText).join(", ")}) → ${results}` : results;
}

/** Such as "softmax in h.0.attn". A weight's name already says where it is. */
export function placeText({ name, cluster }: GraphNode): string {
  return cluster && !name.startsWith(`${cluster.path}.`) ? `${name} in ${cluster.path}` : name;
}

/** A `raise` in Python code is no op, so the module around it is named. */
export function raiserText(node: GraphNode): string {
  if (node.kind !== "statement" || node.op !== "raise") return placeText(node);
  const { cluster } = node;
  if (!cluster) return "The recorded code";
  return `The module ${cluster.path}${cluster.className ? ` (${cluster.className})` : ""}`;
}

export const fileName = (path: string): string => path.split(/[\\/]/).at(-1) ?? path;

/** The finding's message, without the folders of its source file. */
export function findingText({ message }: Finding): string {
  return message.replace(/(?<= At )[^\n]*?[\\/](?=[^\\/]+?:\d+(:|$))/, "");
}

/** What follows the graph in an expression for a value's elements. */
export function pythonPath({ producer, index }: GraphValue, part: TensorPart): string {
  if (part === "attention") return `[${producer.id}].attention()`;
  const output = producer.outputs.length > 1 ? `outputs[${index}]` : "output";
  return `[${producer.id}].${output}.${part === "value" ? "data" : "grad"}`;
}

/** An HTML label is shown as its source, between the brackets that mark it in DOT. */
export function dotEntries(attrs: DotAttrs | null): [name: string, text: string][] {
  return Object.entries(attrs ?? {}).map(([name, value]) => [
    name,
    typeof value === "string" ? value : `<${value.html}>`,
  ]);
}

export const PART_NAMES: Record<Part, string> = { value: "Value", grad: "Gradient" };
export const PARTS = ["value", "grad"] as const;
