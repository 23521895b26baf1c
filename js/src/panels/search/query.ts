/** Finds nodes and clusters by name, op, shape, dtype or device. Every term must match. */

import type { Graph, GraphCluster, GraphNode } from "../../protocol";
import { oncePer } from "../parts/memo";

export type Hit = GraphNode | GraphCluster;

const FIELDS = ["name", "op", "shape", "dtype", "device"] as const;
type Field = (typeof FIELDS)[number];

/** In lower case. Shapes read `,1,32,768,`; dtypes and devices each follow a space. */
interface Entry extends Record<Field, string> {
  hit: Hit;
  id: string;
  /** Its cluster's path, which narrows a search but finds nothing by itself. */
  within: string;
}

interface Term {
  field: Field | null;
  text: string;
  /** The term as sizes in a row, or null if it cannot be a shape. */
  sizes: string | null;
  dtype: string;
  device: string;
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
    within: "",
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
      within: (node.cluster && paths.get(node.cluster)) ?? "",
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
    .split(" ");
  return words.filter(Boolean).map((word) => {
    const field = FIELDS.find(
      (name) => word.startsWith(`${name}:`) && word[name.length + 1] !== ":",
    );
    const text = field ? word.slice(field.length + 1) : word;
    const dtype = Object.hasOwn(DTYPE_NICKNAMES, text) ? DTYPE_NICKNAMES[text] : text;
    return {
      field: field ?? null,
      text,
      sizes: sizesOf(text),
      dtype: ` ${dtype}`,
      device: ` ${text}`,
    };
  });
}

const RANKS = 4;

/** How well a term fits, from 0 for best; null if it does not. */
function rankOf(entry: Entry, term: Term): number | null {
  const { field, text } = term;
  const asks = (name: Field) => field === null || field === name;
  if (asks("name") && (entry.name === text || (text !== "" && entry.id === text))) return 0;
  if (asks("op") && entry.op === text) return 1;
  if (asks("name") && entry.name.endsWith(text)) return 2;
  if (asks("shape") && term.sizes !== null && entry.shape.includes(term.sizes)) return 2;
  if (asks("name") && entry.name.includes(text)) return 3;
  if (asks("op") && entry.op.includes(text)) return 3;
  if (asks("dtype") && entry.dtype.includes(term.dtype)) return 3;
  if (asks("device") && entry.device.includes(term.device)) return 3;
  return null;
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
      return rank !== null || (term.field === null && entry.within.includes(term.text));
    });
    if (fits) ranked[best]?.push(entry.hit);
  }
  return ranked.flat();
}
