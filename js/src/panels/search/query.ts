/** Finds nodes and clusters by name, op, shape, dtype or device. Every term must match. */

import { cached } from "../../graph/collections";
import { oncePer } from "../../graph/memo";
import {
  each,
  type Graph,
  type GraphCluster,
  type GraphNode,
  type Shape,
  type Steps,
} from "../../protocol";

export type Hit = GraphNode | GraphCluster;

const FIELDS = ["name", "op", "shape", "dtype", "device"] as const;
type Field = (typeof FIELDS)[number];

/** In lower case. Shapes read `,1,32,768,`; dtypes and devices each follow a space. */
interface Entry extends Record<Field, string> {
  id: number | null;
  /** The paths and classes of the clusters around it narrow a search, but find nothing. */
  within: GraphCluster | null;
}

interface Term {
  field: Field | null;
  text: string;
  /** Set if it is written as a node's id is: `#12`. */
  id: number | undefined;
  /** The term as sizes in a row, or null if it cannot be a shape. */
  sizes: string | null;
  dtype: string;
  device: string;
  /** A number at either end must be whole: `h.1` is not in `h.10`. */
  isWhole: boolean;
  /** Of the clusters asked about so far, whether it names them or one around them. */
  scopes: Map<GraphCluster, boolean>;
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

function clusterEntry({ path, dot, label, className, parent }: GraphCluster): Entry {
  const name = [path, dot && label].filter(Boolean).join("\n").toLowerCase();
  const op = className?.toLowerCase() ?? "";
  return { id: null, name, op, shape: "", dtype: "", device: "", within: parent };
}

const shapeText = oncePer((shape: Shape) =>
  `[,${shape.map((size) => size ?? "?").join(",")},]`.toLowerCase(),
);

/** Made anew for each search: those of a million nodes would double the page's memory. */
function nodeEntry(node: GraphNode, words: Map<string, string>): Entry {
  const word = (text: string | null) =>
    text ? cached(words, text, () => ` ${text.toLowerCase()}`) : "";
  let [name, shape, dtype, device] = [node.name, "", "", ""];
  if (node.dot) name += `\n${dotLabel(node)}`;
  for (const value of node.outputs) {
    if (value.name !== node.name) name += `\n${value.name}`;
    if (value.shape) shape += shapeText(value.shape);
    dtype += word(value.dtype);
    device += word(value.device);
  }
  const op = node.op.toLowerCase();
  return { id: node.id, name: name.toLowerCase(), op, shape, dtype, device, within: node.cluster };
}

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
  const id = /^#(0|[1-9]\d*)$/.test(text) ? Number(text.slice(1)) : undefined;
  const [scopes, device] = [new Map(), ` ${text}`];
  return { field, text, id, sizes, dtype: ` ${dtype}`, device, isWhole, scopes, split: null };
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

function liesIn(cluster: GraphCluster | null, term: Term): boolean {
  const unknown: GraphCluster[] = [];
  let outer = cluster;
  for (; outer && !term.scopes.has(outer); outer = outer.parent) unknown.push(outer);
  let isInside = Boolean(outer && term.scopes.get(outer));
  for (const inner of unknown.reverse()) {
    isInside ||= holds(`${inner.path}\n${inner.className ?? ""}`.toLowerCase(), term);
    term.scopes.set(inner, isInside);
  }
  return isInside;
}

const RANKS = 4;

/** How well a term fits, from 0 for best; null if it does not. */
function rankOf(entry: Entry, term: Term): number | null {
  const { field, text } = term;
  const asks = (name: Field) => field === null || field === name;
  if (asks("name") && (entry.name === text || entry.id === term.id)) return 0;
  if (asks("op") && entry.op === text) return 1;
  const isNamed = asks("name") && holds(entry.name, term);
  if (isNamed && entry.name.endsWith(text)) return 2;
  if (asks("shape") && term.sizes !== null && entry.shape.includes(term.sizes)) return 2;
  if (isNamed) return 3;
  if (asks("op") && holds(entry.op, term)) return 3;
  if (asks("dtype") && entry.dtype.includes(term.dtype)) return 3;
  if (asks("device") && entry.device.includes(term.device)) return 3;
  const { split } = term;
  return split && liesIn(entry.within, split.path) ? rankOf(entry, split.name) : null;
}

/** The best fits come first; equal ones keep the graph's order. */
export function* search(graph: Graph, query: string): Steps<Hit[]> {
  const terms = termsOf(query);
  if (terms.length === 0) return [];
  const ranked: Hit[][] = Array.from({ length: RANKS }, () => []);
  function consider(hit: Hit, entry: Entry) {
    let best = RANKS;
    for (const term of terms) {
      const rank = rankOf(entry, term);
      if (rank === null && !(term.field === null && liesIn(entry.within, term))) return;
      best = Math.min(best, rank ?? RANKS);
    }
    ranked[best]?.push(hit);
  }
  const words = new Map<string, string>();
  yield* each(graph.clusters, (cluster) => consider(cluster, clusterEntry(cluster)));
  yield* each(graph.nodes, (node) => consider(node, nodeEntry(node, words)));
  return ranked.reduce((all, some) => all.concat(some));
}
