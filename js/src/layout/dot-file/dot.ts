/** The DOT of one group of a DOT file: its nodes and edges keep their author's attributes. */

import type { GroupItem, Item } from "../../graph";
import { at } from "../../graph/collections";
import { type End, leadOf, WALL, type Wire } from "../../graph/wiring";
import type { DotAttrs, GraphNode } from "../../protocol";
import { isTerminal, type Plan } from "../plan";
import { portSuffix, portTable } from "../port-table";
import type { LayoutRequest } from "../scene";

export interface StyledGroup {
  plan: Plan;
  group: GroupItem;
  wires: readonly Wire[];
  request: LayoutRequest;
  /** Set if the children come from several groups, which Graphviz is to frame. */
  nesting?: {
    /** Parents come before their children. */
    clusters: readonly GroupItem[];
    /** By wire: the places in `clusters` where it is cut off, or -1. */
    clipped: readonly { ltail: number; lhead: number }[];
  };
}

/** Each is tried if Graphviz fails on the one before. */
export const FIDELITIES = ["whole", "unconstrained", "plain"] as const;
export type Fidelity = (typeof FIDELITIES)[number];

const words = (text: string) => new Set(text.split(" "));
/** Only what is listed gets through, so no file is read, nothing is cropped, and no edge merged. */
const FONT = "fontname fontsize fontcolor colorscheme";
const GRAPH_ATTRS = words(`${FONT} nodesep ranksep splines ordering newrank`);
const CAPTION_ATTRS = words("label labelloc labeljust");
const FREE_LAYOUT_ATTRS = words("layout overlap sep mode model root start mindist K");
const PAINT = `${FONT} color fillcolor style penwidth`;
const NODE_ATTRS = words(
  `${PAINT} label xlabel labelloc nojustify shape width height fixedsize margin peripheries sides regular skew distortion orientation group ordering pos pin root`,
);
const EDGE_ATTRS = words(`${PAINT} arrowsize labelfontname labelfontsize labelfontcolor`);
const MIDDLE_ATTRS = words("label xlabel decorate labelfloat");
const RANKING_ATTRS = words("weight minlen constraint len");
const TAIL_ATTRS = words("arrowtail taillabel labelangle labeldistance");
const HEAD_ATTRS = words("arrowhead headlabel labelangle labeldistance");
const PLAIN_ATTRS = words("color fillcolor fontcolor colorscheme");
const RANKS = words("same min max source sink");

/** Past so many edges Graphviz is told to settle for less. */
const MANY_EDGES = 500;
/** What Graphviz adds to the height of a cluster's label. */
const LABEL_MARGIN = 8;

/** Backslashes stay as the author wrote them, unless one would swallow a quote. */
export function quoted(text: string): string {
  return `"${text.replace(/\\[\s\S]|["\\]/g, (found) => (found.length > 1 ? found : `\\${found}`))}"`;
}

function picked(attrs: DotAttrs | null | undefined, allowed: ReadonlySet<string>): string[] {
  return Object.entries(attrs ?? {})
    .filter(([name]) => allowed.has(name))
    .map(([name, value]) => {
      if (typeof value === "string") return `${name}=${quoted(value)}`;
      return `${name}=<${value.html.replace(/<img\b[^>]*>(\s*<\/img>)?/gi, " ")}>`;
    });
}

/** The node whose own attributes decide its look: one that shows no table. */
export function authored(item: Item, request: LayoutRequest): GraphNode | null {
  return item.kind === "node" && !request.expanded.has(item.node.id) ? item.node : null;
}

/**
 * Nodes and edges are known in the output by their `id`: n3, i0, o0, e7, c2. The nodes named in
 * `unlabelled` show their names in place of their labels.
 */
export function styledDot(
  styled: StyledGroup,
  fidelity: Fidelity,
  unlabelled: readonly string[],
): string {
  const { plan, group, wires, request, nesting } = styled;
  const style = request.tree.graph.dot;
  const whole = fidelity === "whole";
  const settings = [`rankdir=${plan.direction}`];
  if (group.parent) settings.push("ranksep=0.35");
  if (whole) {
    settings.push(...picked(style?.attrs, GRAPH_ATTRS));
    if (!group.parent) settings.push(...picked(style?.attrs, CAPTION_ATTRS));
    // The other engines know no ranks, and so no ports.
    if (request.tree.groups.length === 1) settings.push(...picked(style?.attrs, FREE_LAYOUT_ATTRS));
  }
  if (nesting) settings.push("compound=true");
  if (wires.length > MANY_EDGES) settings.push("nslimit=1", "nslimit1=1", "mclimit=0.2");
  const lines = [`digraph ${quoted(request.tree.graph.name)}{`, `graph[${settings}]`];

  // Authored nodes keep their names, which labels may cite as \N.
  const names = group.children.map((child, index) =>
    quoted(authored(child, request)?.name ?? `\u2063n${index}`),
  );
  group.children.forEach((child, index) => {
    const part = at(plan.parts, index);
    const node = authored(child, request);
    const size = `width=${(part.width / 72).toFixed(4)},height=${(part.height / 72).toFixed(4)}`;
    let attrs = [`shape=box,fixedsize=true,label="",${size}`];
    if (part.ports) attrs = [portTable(part, part.ports, plan.direction)];
    else if (node) attrs = picked(node.dot, fidelity === "plain" ? PLAIN_ATTRS : NODE_ATTRS);
    if (node && unlabelled.includes(node.name))
      attrs = attrs.filter((a) => !a.startsWith("label="));
    lines.push(`${at(names, index)}[${[...attrs, `id=n${index}`]}]`);
  });
  for (const [side, rank, count] of [
    ["i", "source", plan.inPorts],
    ["o", "sink", plan.outPorts],
  ] as const) {
    const ports = Array.from({ length: count }, (_, port) => `${side}${port}`);
    const points = ports.map((id) => `"\u2063${id}"[id=${id},shape=point,width=0.01]`);
    if (count) lines.push(`{rank=${rank};${points.join(";")}}`);
  }
  const ranks = whole ? rankGroups(styled, names) : [];
  lines.push(...clusterLines(styled, names, ranks, request.tree.root));

  const nameAt = (end: End, side: "entering" | "leaving") => {
    if (end.child === WALL) return `"\u2063${side === "leaving" ? "i" : "o"}${end.port}"`;
    const { ports } = at(plan.parts, end.child);
    const suffix = ports ? portSuffix(at(ports[side], end.port), side, plan.direction) : "";
    return at(names, end.child) + suffix;
  };
  wires.forEach((wire, index) => {
    const attrs = [...edgeAttrs(styled, wire, fidelity), `id=e${index}`];
    for (const [name, cluster] of Object.entries(nesting?.clipped[index] ?? {})) {
      if (cluster >= 0) attrs.push(`${name}=cluster${cluster}`);
    }
    lines.push(`${nameAt(wire.from, "leaving")}->${nameAt(wire.to, "entering")}[${attrs}]`);
  });
  return `${lines.join("\n")}\n}`;
}

/** What lies in `around`: its rank constraints and, in a nested picture, its clusters and members. */
function clusterLines(styled: StyledGroup, names: string[], ranks: Rank[], around: GroupItem) {
  const { group, request, nesting } = styled;
  const lines: string[] = [];
  // Graphviz turns a cluster's label upside down with the ranks.
  const top = request.direction === "BT" ? "b" : "t";
  for (const [index, cluster] of nesting?.clusters.entries() ?? []) {
    if (cluster.parent !== around) continue;
    // The label only keeps room for the title.
    const { width, height } = request.measure.header(cluster);
    const size = `width="${width}" height="${height - LABEL_MARGIN}"`;
    const label = `<<table border="0" cellspacing="0" cellpadding="0"><tr><td ${size}></td></tr></table>>`;
    lines.push(
      `subgraph cluster${index}{graph[id=c${index},labeljust=l,labelloc=${top},margin=12,label=${label}]`,
      ...names.filter((_, child) => at(group.children, child).parent === cluster),
      ...(cluster.children.length ? [] : [`"\u2063c${index}"[shape=point]`]),
      ...clusterLines(styled, names, ranks, cluster),
      "}",
    );
  }
  for (const { home, line } of ranks) {
    if (!nesting || home === around) lines.push(line);
    // The default ranking would take the members out of their clusters.
    else if (!home && !around.parent) lines.push("newrank=true", line);
  }
  return lines;
}

interface Rank {
  /** The group that holds all of its members directly, if there is one. */
  home: Item | null;
  line: string;
}

function rankGroups({ plan, group, request }: StyledGroup, names: string[]): Rank[] {
  const placeOf = new Map<GraphNode, number>();
  group.children.forEach((child, index) => {
    if (child.kind === "node") placeOf.set(child.node, index);
  });
  return (request.tree.graph.dot?.groups ?? []).flatMap(({ attrs: { rank }, nodes }) => {
    const places = nodes.flatMap((node) => placeOf.get(node) ?? []);
    if (typeof rank !== "string" || !RANKS.has(rank) || !places.length) return [];
    const [home = null, other] = new Set(places.map((place) => at(group.children, place).parent));
    const members = places.map((place) => at(names, place)).join(";");
    // The first and the last rank belong to the ports.
    const line = `{rank=${plan.inPorts || plan.outPorts ? "same" : rank};${members}}`;
    return { home: other ? null : home, line };
  });
}

/** An edge's label goes on its outermost piece, and its arrows on the pieces at its two ends. */
function edgeAttrs({ plan, group, request }: StyledGroup, wire: Wire, fidelity: Fidelity) {
  const { to, position } = leadOf(wire);
  const own = to.kind === "node" && wire.links.length === 1 ? to.node.edgeAttrs?.[position] : null;
  const [first, last] = [isTerminal(plan, wire.from), isTerminal(plan, wire.to)];
  const dir = own?.dir ?? (request.tree.graph.dot?.directed ? "forward" : "none");
  const tail = first && (dir === "back" || dir === "both");
  const head = last && (dir === "forward" || dir === "both");
  const attrs = [`dir=${head ? (tail ? "both" : "forward") : tail ? "back" : "none"}`];
  if (fidelity === "plain") return [...attrs, ...picked(own, PLAIN_ATTRS)];

  attrs.push(...picked(own, EDGE_ATTRS));
  if (wire.from.child !== WALL && wire.to.child !== WALL) {
    attrs.push(...picked(own, MIDDLE_ATTRS));
    if (fidelity === "whole") attrs.push(...picked(own, RANKING_ATTRS));
  }
  if (first) attrs.push(...picked(own, TAIL_ATTRS));
  if (last) attrs.push(...picked(own, HEAD_ATTRS));
  for (const [end, name] of [
    [wire.from, "tailport"],
    [wire.to, "headport"],
  ] as const) {
    const child = group.children[end.child];
    if (child && authored(child, request)) attrs.push(...picked(own, words(name)));
  }
  return attrs;
}
