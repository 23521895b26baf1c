/** Finds nodes and clusters by name, op, shape, dtype or device. Every term must match. */

import { oncePer } from "../../graph/memo";
import type { Graph, GraphCluster, GraphNode } from "../../protocol";

export type Hit = GraphNode | GraphCluster;

const FIELDS = ["name", "op", "shape", "dtype", "device"] as const;
type Field = (typeof FIELDS)[number];

/** In lower case. Shapes read `,1,32,768,`; dtypes and devices each follow a space. */
interface Entry extends Record<Field, string> {
  hit: Hit;
  id: string;
  /** The paths and classes of the clusters around it, which narrow a search but find nothing. */
  within: string;
}

interface Term {
  field: Field | null;
  text: string;
  /** The term as sizes in a row, or null if it cannot be a shape. */
  sizes: string | null;
  dtype: string;
  device: string;
  /** A number at either end must be whole: `h.1` is not in `h.10`. */
  isWhole: boolean;
  /** `h.3.attn.softmax` is also `softmax` inside `h.3.attn`. */
  split: { path: Term; name: Term } | null;
}

const DTYPE_NICKNAMES: Record<string, string> = {
  fp16: "float16",
  fp32: "float32",
  fp64: "float64",
  bf16: "bfloat16",
  fp8: "float8",
};

function dotLabel({ dot }: Hit): string {
  const label = dot?.label;
  if (label === undefined) return "";
  return typeof label === "string" ? label : label.html.replace(/<[^<>]*>/g, " ");
}

const entriesOf = oncePer((graph: Graph): Entry[] => {
  const paths = new Map(graph.clusters.map((cluster) => [cluster, cluster.path.toLowerCase()]));
  const lineages = new Map<GraphCluster | null, string>();
  for (const cluster of graph.clusters) {
    const own = `${paths.get(cluster)}\n${cluster.className?.toLowerCase() ?? ""}\n`;
    lineages.set(cluster, own + (lineages.get(cluster.parent) ?? ""));
  }
  const clusters = graph.clusters.map((cluster) => ({
    hit: cluster,
    id: "",
    name: [paths.get(cluster), cluster.dot && cluster.label.toLowerCase()]
      .filter(Boolean)
      .join("\n"),
    op: cluster.className?.toLowerCase() ?? "",
    shape: "",
    dtype: "",
    device: "",
    within: lineages.get(cluster.parent) ?? "",
  }));
  const nodes = graph.nodes.map((node) => {
    let [name, shape, dtype, device] = [node.name, "", "", ""];
    if (node.dot) name += `\n${dotLabel(node)}`;
    for (const value of node.outputs) {
      if (value.name !== node.name) name += `\n${value.name}`;
      if (value.shape) shape += `[,${value.shape.map((size) => size ?? "?").join(",")},]`;
      if (value.dtype) dtype += ` ${value.dtype}`;
      if (value.device) device += ` ${value.device}`;
    }
    return {
      hit: node,
      id: `#${node.id}`,
      name: name.toLowerCase(),
      op: node.op.toLowerCase(),
      shape: shape.toLowerCase(),
      dtype: dtype.toLowerCase(),
      device: device.toLowerCase(),
      within: lineages.get(node.cluster) ?? "",
    };
  });
  return [...clusters, ...nodes];
});

/** Brackets ask for a whole shape; `32x768` finds those sizes anywhere in one. */
function sizesOf(text: string): string | null {
  if (text === "scalar") return "[,,]";
  const [, open, inner = "", close] = /^([[(])?(.*?),?([\])])?$/s.exec(text) ?? [];
  if (!open && !inner) return null;
  const sizes = inner.replace(/×|(?<=[\d?])[x*](?=[\d?])/g, ",");
  return `${open ? "[" : ""},${sizes},${close ? "]" : ""}`;
}

function termsOf(query: string): Term[] {
  const words = query
    .toLowerCase()
    .replace(/\s+/g, " ")
    .replace(/ ?([,×]) ?|([[(]) | ([\])])/g, "$1$2$3")
    .replace(/(?<=[a-z_]\w*)\[(\d+)\]/g, ".$1")
    .split(" ")
    .filter(Boolean);
  return words.map((word) => {
    const field = FIELDS.find(
      (name) => word.startsWith(`${name}:`) && word[name.length + 1] !== ":",
    );
    const text = field ? word.slice(field.length + 1) : word;
    // A lone word may be the start of what is being typed, so `add_1` finds `add_12` too.
    const term = termOf(field ?? null, text, words.length > 1 || /[./]/.test(text));
    const [, path, name] = /^(.+)[./](.+)$/.exec(text) ?? [];
    if (field || !path || !name || /^\d+$/.test(name)) return term;
    return { ...term, split: { path: termOf(null, path, true), name: termOf(null, name, true) } };
  });
}

function termOf(field: Field | null, text: string, isWhole: boolean): Term {
  const dtype = Object.hasOwn(DTYPE_NICKNAMES, text) ? DTYPE_NICKNAMES[text] : text;
  const sizes = sizesOf(text);
  return { field, text, sizes, dtype: ` ${dtype}`, device: ` ${text}`, isWhole, split: null };
}

const isDigit = (character = "") => character >= "0" && character <= "9";

function holds(whole: string, { text, isWhole }: Term): boolean {
  for (let at = whole.indexOf(text); at >= 0; at = whole.indexOf(text, at + 1)) {
    const cutsStart = isDigit(text[0]) && isDigit(whole[at - 1]);
    const cutsEnd = isDigit(text.at(-1)) && isDigit(whole[at + text.length]);
    if (!isWhole || !(cutsStart || cutsEnd)) return true;
  }
  return false;
}

const RANKS = 4;

/** How well a term fits, from 0 for best; null if it does not. */
function rankOf(entry: Entry, term: Term): number | null {
  const { field, text } = term;
  const asks = (name: Field) => field === null || field === name;
  if (asks("name") && (entry.name === text || (text !== "" && entry.id === text))) return 0;
  if (asks("op") && entry.op === text) return 1;
  const isNamed = asks("name") && holds(entry.name, term);
  if (isNamed && entry.name.endsWith(text)) return 2;
  if (asks("shape") && term.sizes !== null && entry.shape.includes(term.sizes)) return 2;
  if (isNamed) return 3;
  if (asks("op") && holds(entry.op, term)) return 3;
  if (asks("dtype") && entry.dtype.includes(term.dtype)) return 3;
  if (asks("device") && entry.device.includes(term.device)) return 3;
  const { split } = term;
  return split && holds(entry.within, split.path) ? rankOf(entry, split.name) : null;
}

/** The best fits come first; equal ones keep the graph's order. */
export function search(graph: Graph, query: string): Hit[] {
  const terms = termsOf(query);
  if (terms.length === 0) return [];
  const ranked: Hit[][] = Array.from({ length: RANKS }, () => []);
  for (const entry of entriesOf(graph)) {
    let best = RANKS;
    const fits = terms.every((term) => {
      const rank = rankOf(entry, term);
      best = Math.min(best, rank ?? RANKS);
      return rank !== null || (term.field === null && holds(entry.within, term));
    });
    if (fits) ranked[best]?.push(entry.hit);
  }
  return ranked.flat();
}
