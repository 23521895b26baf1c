/** One number for each layer and kept step of a watched run. */

import { elementCount } from "../../graph";
import { groupBy } from "../../graph/collections";
import { oncePer } from "../../graph/memo";
import type { HistoryStep } from "../../host/host";
import type { Graph, GraphCluster, GraphNode, GraphValue, Numbers } from "../../protocol";
import { familyOf } from "../../state/color/families";
import { type Flaw, flawIn, flawOf, isInexact, worse } from "../../state/flaws";
import { updateRatioOf } from "../../state/updates";

export type LayerMeasure = "grad" | "update" | "zeros";

export interface Layer {
  /** Steps may differ in structure, so this is what finds a layer in another step. */
  name: string;
  target: GraphCluster | GraphNode;
  values: readonly GraphValue[];
}

/** Null where the step lacks the layer, or has no number for it. */
export type Cell = number | Flaw | null;

const isWeight = ({ producer }: GraphValue) => producer.kind === "parameter";
const firstUse = ({ producer, consumers }: GraphValue) => (consumers[0] ?? producer).id;

/** Each module that holds weights, and each weight outside any module, in the order of use. */
const weightLayers = oncePer((graph: Graph): Layer[] => {
  const weights = graph.values.filter(isWeight).sort((a, b) => firstUse(a) - firstUse(b));
  const byOwner = groupBy(weights, ({ producer }) => producer.cluster ?? producer);
  return [...byOwner].map(([target, values]) => ({
    name: "path" in target ? target.path : target.name,
    target,
    values,
  }));
});

/** Dropout makes zeros by design, and a softmax under a mask too. */
const isActivation = ({ op }: GraphNode) =>
  familyOf(op) === "activation" && !/dropout|softmax/i.test(op);

/** Dead units show after an activation, which holds no weight and may be no module. */
const resultLayers = oncePer((graph: Graph): Layer[] => {
  const layers = weightLayers(graph).flatMap(({ name, target, values }) => {
    const result = ("path" in target && target.returned[0]) || values[0]?.consumers[0]?.outputs[0];
    return result ? { name, target, values: [result] } : [];
  });
  for (const node of graph.nodes) {
    const { cluster, kind, name, outputs } = node;
    if (kind !== "op" || !isActivation(node)) continue;
    const module = cluster?.members.length === 1 && !cluster.children.length ? cluster : null;
    layers.push({
      name: module?.path ?? (cluster ? `${cluster.path} ${name}` : name),
      target: module ?? node,
      values: outputs.slice(0, 1),
    });
  }
  return layers.sort((a, b) => (a.values[0]?.row ?? 0) - (b.values[0]?.row ?? 0));
});

export const layersOf = (graph: Graph, measure: LayerMeasure) =>
  (measure === "zeros" ? resultLayers : weightLayers)(graph);

const READERS: Record<LayerMeasure, (numbers: Numbers, values: Layer["values"]) => Cell> = {
  grad(numbers, weights) {
    const flaw = weights.map(({ row }) => flawOf(numbers, row, "grad")).reduce(worse, null);
    const norms = weights.flatMap(({ row }) => numbers.stats(row, "grad")?.norm ?? []);
    return flaw ?? (norms.length ? norms.reduce((a, b) => Math.hypot(a, b)) : null);
  },
  update(numbers, weights) {
    const ratio = updateRatioOf(numbers, weights);
    return flawIn(ratio) ?? ratio;
  },
  zeros(numbers, [result]) {
    if (!result || !isInexact(result)) return null;
    const [stats, count] = [numbers.stats(result.row, "value"), elementCount(result)];
    return flawOf(numbers, result.row, "value") ?? (stats && count ? stats.zeros / count : null);
  },
};

/** A new step costs only its own column. */
const columnsOf = oncePer(
  (_: Numbers): Partial<Record<LayerMeasure, ReadonlyMap<string, Cell>>> => ({}),
);

function columnOf({ graph, numbers }: HistoryStep, measure: LayerMeasure) {
  const known = columnsOf(numbers);
  known[measure] ??= new Map(
    layersOf(graph, measure).map(({ name, values }) => [name, READERS[measure](numbers, values)]),
  );
  return known[measure];
}

export interface LayerTable {
  names: string[];
  /** By step, then by layer. */
  cells: Cell[][];
}

/** Leaves out layers that never have a number, such as frozen ones. */
export function layerTable(history: readonly HistoryStep[], measure: LayerMeasure): LayerTable {
  const columns = history.map((step) => columnOf(step, measure));
  const all = new Set(columns.flatMap((column) => [...column.keys()]));
  const names = [...all].filter((name) => columns.some((of) => (of.get(name) ?? null) !== null));
  return { names, cells: columns.map((column) => names.map((name) => column.get(name) ?? null)) };
}
