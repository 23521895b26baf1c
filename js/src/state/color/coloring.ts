/** Turns `color_by` into a paint for each node and folded cluster, and a legend. */

import type { Shown } from "../../host/host";
import type { ColorBy, Graph, GraphCluster, GraphNode, GraphValue, Settings } from "../../protocol";
import { isCostColoring } from "../../protocol";
import { percent } from "../../text/quantities";
import type { CostsAnswer } from "../costs";
import { type Flaw, worse } from "../flaws";
import type { Theme } from "../store";
import { costMeasure } from "./cost-measures";
import { FAMILIES, type Family, familyOf } from "./families";
import {
  aggregate,
  customMeasure,
  MEASURES,
  type Measure,
  type Remark,
  WIRE_FLAWS,
} from "./measures";
import { CATEGORY_COLORS, OFF_SCALE, RAMPS, type Ramp, sample } from "./palettes";

export interface Paint {
  color: string;
  /** A point on a scale fills its box; a category only tints it. */
  solid: boolean;
  /** Shown in the box, so that nobody has to tell colours apart. */
  text: string | null;
  /** The number without its label, for where there is little room. */
  brief?: string;
  /** What a folded cluster is made of, as shares that sum to 1. */
  shares?: readonly (readonly [color: string, share: number])[];
}

export type ColorLegend = { title: string } & (
  | { kind: "categories"; entries: readonly { name: string; color: string }[] }
  | { kind: "scale"; ramp: Ramp; ticks: readonly string[]; note: string }
  | { kind: "empty"; reason?: string | undefined }
);

export interface Coloring {
  legend: ColorLegend;
  node(node: GraphNode): Paint | null;
  group(nodes: Iterable<GraphNode>): Paint | null;
  /** What the colour and its number leave out of a value. */
  remark?: ((value: GraphValue) => Remark | null) | undefined;
}

const [BLUE, ORANGE, GREEN, PURPLE, SKY, BROWN, YELLOW, GREY] = CATEGORY_COLORS;

const FAMILY_COLORS: Record<Family, string> = {
  linear: BLUE,
  convolution: SKY,
  attention: PURPLE,
  normalization: GREEN,
  activation: ORANGE,
  elementwise: YELLOW,
  reduction: BROWN,
  shape: GREY,
};

/** One colour per name. Names beyond the palette share its grey, and boxes spell them out. */
export function categoryColors(names: Iterable<string>): Map<string, string> {
  const sorted = [...new Set(names)].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  return new Map(sorted.map((name, index) => [name, CATEGORY_COLORS[index] ?? GREY]));
}

export function backendOf(node: GraphNode): string | null {
  let backend = node.backend;
  for (let at: GraphCluster | null = node.cluster; at && !backend; at = at.parent) {
    backend = at.backend;
  }
  return backend;
}

export function backendColors(graph: Graph): Map<string, string> {
  return categoryColors(
    [...graph.clusters, ...graph.nodes].flatMap(({ backend }) => backend ?? []),
  );
}

function byCategory(
  title: string,
  colors: ReadonlyMap<string, string>,
  of: (node: GraphNode) => string | null,
  spelled: boolean,
): Coloring {
  const paints = new Map<string | null, Paint>();
  for (const [name, color] of colors) {
    paints.set(name, { color, solid: false, text: spelled ? name : null });
  }
  const entries = [...colors].map(([name, color]) => ({ name, color }));
  return {
    legend: entries.length ? { title, kind: "categories", entries } : { title, kind: "empty" },
    node: (node) => paints.get(of(node)) ?? null,
    group(nodes) {
      const counts = new Map<string, number>();
      let total = 0;
      for (const node of nodes) {
        const name = of(node);
        if (name === null) continue;
        counts.set(name, (counts.get(name) ?? 0) + 1);
        total++;
      }
      const [commonest] = [...counts].sort((a, b) => b[1] - a[1])[0] ?? [null];
      const paint = paints.get(commonest);
      if (!paint) return null;
      const others = counts.size - 1;
      return {
        ...paint,
        text: paint.text && others ? `${paint.text} +${others}` : paint.text,
        shares: entries
          .filter(({ name }) => counts.has(name))
          .map(({ name, color }) => [color, (counts.get(name) ?? 0) / total] as const),
      };
    },
  };
}

function byName(title: string, graph: Graph, of: (node: GraphNode) => string | null): Coloring {
  return byCategory(title, categoryColors(graph.nodes.flatMap((node) => of(node) ?? [])), of, true);
}

function byFamily(graph: Graph): Coloring {
  const families = new Map<string, Family | null>();
  for (const { kind, op } of graph.nodes) {
    if (kind === "op" && !families.has(op)) families.set(op, familyOf(op));
  }
  const present = new Set(families.values());
  const colors = FAMILIES.filter((name) => present.has(name)).map(
    (name) => [name, FAMILY_COLORS[name]] as const,
  );
  const of = ({ kind, op }: GraphNode) => (kind === "op" ? (families.get(op) ?? null) : null);
  return byCategory("Op family", new Map(colors), of, false);
}

function domainOf(measure: Measure, graph: Graph): readonly [number, number] | null {
  let [low, high, sum, seen] = [Infinity, -Infinity, 0, false];
  for (const node of graph.nodes) {
    const level = measure.of(node);
    seen ||= level !== null || Boolean(measure.flaw?.(node));
    if (level === null || !Number.isFinite(level) || (measure.logarithmic && level <= 0)) continue;
    low = Math.min(low, level);
    high = Math.max(high, level);
    sum += level;
  }
  if (!seen) return null;
  if (measure.domain) return measure.domain;
  if (low > high) return [0.1, 1];
  if (measure.folded === "sum" && graph.clusters.length) high = measure.whole ?? sum;
  // Less than a decade would paint noise in the colours of a fault.
  if (measure.logarithmic) return [Math.min(low, high / 10), high];
  return low < high ? [low, high] : [low - 1, high + 1];
}

/** A sum in another order may differ in its last bit. */
const shareText = (share: number) => percent(Number(share.toPrecision(12)), 1);

function byMeasure(measure: Measure, graph: Graph, theme: Theme): Coloring {
  const { title, label, format, remark } = measure;
  const domain = domainOf(measure, graph);
  if (!domain) {
    return {
      legend: { title, kind: "empty", reason: measure.whyNone },
      node: () => null,
      group: () => null,
      remark,
    };
  }
  const ramp = RAMPS[measure.ramp][theme];
  const [warp, unwarp] = measure.logarithmic ? [Math.log, Math.exp] : [Number, Number];
  const [low, high] = [warp(domain[0]), warp(domain[1])];
  // On a log scale of sizes, zero would pass for the smallest of the others.
  const greysZero = measure.logarithmic && measure.flaw !== undefined;
  const filled = (color: string, brief: string): Paint => ({
    color,
    solid: true,
    text: `${label} ${brief}`.trim(),
    brief,
  });
  function paint(level: number | null, flaw: Flaw | null): Paint | null {
    if (flaw) return filled(OFF_SCALE.flawed, flaw);
    if (level === null) return null;
    if (level === 0 && greysZero) return filled(OFF_SCALE.zero, "0");
    return filled(sample(ramp, (warp(level) - low) / (high - low)), format(level));
  }
  return {
    legend: {
      title,
      kind: "scale",
      ramp,
      ticks: [domain[0], unwarp((low + high) / 2), domain[1]].map(format),
      note: `${measure.logarithmic ? "Log scale\n" : ""}Folded: ${measure.folded}${measure.whole ? ", and its share of the whole" : ""}${greysZero ? "\nGrey: exactly zero" : ""}`,
    },
    node: (node) => paint(measure.of(node), measure.flaw?.(node) ?? null),
    group(members) {
      const nodes = [...members];
      const flaws = nodes.map((node) => measure.flaw?.(node) ?? null);
      const level = measure.together ? measure.together(nodes) : aggregate(measure, nodes);
      const painted = paint(level, flaws.reduce(worse, null));
      if (!painted || !level || !measure.whole) return painted;
      return { ...painted, text: `${painted.text} · ${shareText(level / measure.whole)}` };
    },
    remark,
  };
}

/** `numbers` is called only by colourings that need it, so the others outlive new numbers. */
export function coloringOf(
  colorBy: ColorBy,
  graph: Graph,
  numbers: () => Shown["numbers"],
  custom: Settings["_custom_colors"],
  theme: Theme,
  costs: () => CostsAnswer,
): Coloring {
  if (isCostColoring(colorBy)) return byMeasure(costMeasure(colorBy, costs()), graph, theme);
  switch (colorBy) {
    case "op":
      return byFamily(graph);
    case "device":
      return byName("Device", graph, (node) => node.outputs[0]?.device ?? null);
    case "dtype":
      return byName("Dtype", graph, (node) => node.outputs[0]?.dtype ?? null);
    case "backend":
      return byCategory("Backend", backendColors(graph), backendOf, true);
    case "custom": {
      const given = custom ?? {};
      return Object.values(given).some(
        (level) => typeof level === "string" && !WIRE_FLAWS.has(level),
      )
        ? byName("Custom", graph, (node) => given[node.id]?.toString() ?? null)
        : byMeasure(customMeasure(given), graph, theme);
    }
    default:
      return byMeasure(MEASURES[colorBy](numbers()), graph, theme);
  }
}
