/** The mirror of graphwidget/view/wire/structure.py. */

import { type Bytes, entry, unpack } from "./packet";
import { inSlices, nextTask, type Steps } from "./steps";
import type {
  DotAttrs,
  Graph,
  GraphCluster,
  GraphNode,
  GraphValue,
  Kind,
  Shape,
} from "./structure";

type Text = string | null;

type Form = [
  op: string,
  kind: Kind,
  inputs: number,
  outputs: number,
  overwrites: number | null,
  marked: boolean,
  backend: Text,
  source: [file: string, line: number, text: string] | null,
  attrs: [string, string][],
  isShapeOp: boolean,
];

type ClusterRecord = [
  path: string,
  label: string,
  className: Text,
  backend: Text,
  parent: number,
  returned: number[],
  isBody: boolean,
  dot: DotAttrs | null,
];

interface Header {
  name: string;
  notes: string[];
  idSteps: number[];
  names: string[];
  clusterSteps: number[];
  nodeForms: number[];
  forms: Form[];
  /** For each edge, how many rows its value lies before the consumer's first output. */
  inputs: number[];
  valueTypes: number[];
  types: [shape: Shape | null, dtype: Text, device: Text, placement: Text, inferred: boolean][];
  valueNames: Record<number, string>;
  extras: Record<number, Pick<GraphNode, "dot" | "edgeAttrs"> & { bodies: number[] }>;
  clusters: ClusterRecord[];
  outputs: [name: string, row: number][];
  error: [id: number, message: string] | null;
  dot: { directed: boolean; attrs: DotAttrs; groups: [DotAttrs, number[]][] } | null;
}

const NODES_IN_STEP = 2048;
const NO_BODIES: readonly GraphCluster[] = [];

export async function decodeStructure(bytes: Bytes): Promise<Graph> {
  const { header } = await unpack<Header>(bytes);
  if (header.names.length > NODES_IN_STEP) await nextTask();
  return inSlices(readGraph(header));
}

function* readGraph(header: Header): Steps<Graph> {
  const clusters = readClusters(header);
  yield;
  const clusterByPath = new Map(clusters.map((cluster) => [cluster.path, cluster]));
  const { nodes, values } = yield* readNodes(header, clusters);
  yield* connect(header, nodes, values);
  header.clusters.forEach((record, index) => {
    entry(clusters, index).returned = record[5].map((row) => entry(values, row));
  });
  const nodeById = new Map<number, GraphNode>();
  for (const node of nodes) if (nodeById.set(node.id, node).size % NODES_IN_STEP === 0) yield;
  const withIds = (ids: number[]) => ids.flatMap((id) => nodeById.get(id) ?? []);
  const { dot, error } = header;
  return {
    name: header.name,
    notes: header.notes,
    nodes,
    nodeById,
    values,
    clusters,
    clusterByPath,
    outputs: header.outputs.map(([name, row]) => ({ name, value: entry(values, row) })),
    error: error && { node: entry(withIds([error[0]]), 0), message: error[1] },
    dot: dot && {
      ...dot,
      groups: dot.groups.map(([attrs, ids]) => ({ attrs, nodes: withIds(ids) })),
    },
  };
}

function readClusters(header: Header): GraphCluster[] {
  const clusters = header.clusters.map(
    ([path, label, className, backend, , , isBody, dot]): GraphCluster => ({
      path,
      label,
      className,
      backend,
      parent: null,
      children: [],
      members: [],
      returned: [],
      isBody,
      dot,
    }),
  );
  header.clusters.forEach((record, index) => {
    const cluster = entry(clusters, index);
    cluster.parent = clusters[record[4]] ?? null;
    cluster.parent?.children.push(cluster);
  });
  return clusters;
}

function* readNodes(header: Header, clusters: GraphCluster[]) {
  const sources = header.forms.map(
    ([, , , , , , , s]) => s && { file: s[0], line: s[1], text: s[2] },
  );
  const values: GraphValue[] = [];
  let id = 0;
  let clusterNumber = 0;
  const nodes: GraphNode[] = [];
  for (const [position, name] of header.names.entries()) {
    if (position % NODES_IN_STEP === 0) yield;
    id += entry(header.idSteps, position);
    clusterNumber += entry(header.clusterSteps, position);
    const form = entry(header.nodeForms, position);
    const [op, kind, , outputs, overwrites, marked, backend, , attrs, isShapeOp] = entry(
      header.forms,
      form,
    );
    const extras = header.extras[position];
    const node: GraphNode = {
      id,
      name,
      op,
      kind,
      inputs: [],
      outputs: [],
      cluster: clusters[clusterNumber] ?? null,
      bodies: extras?.bodies.map((body) => entry(clusters, body)) ?? NO_BODIES,
      attrs,
      overwrites,
      marked,
      isShapeOp,
      source: sources[form] ?? null,
      backend,
      dot: extras?.dot ?? null,
      edgeAttrs: extras?.edgeAttrs ?? null,
    };
    node.cluster?.members.push(node);
    for (let index = 0; index < outputs; index++) {
      const row = values.length;
      const type = entry(header.types, entry(header.valueTypes, row));
      const [shape, dtype, device, placement, inferred] = type;
      const value: GraphValue = {
        row,
        producer: node,
        index,
        name: header.valueNames[row] ?? (outputs === 1 ? name : `${name}:${index}`),
        shape,
        inferred,
        dtype,
        device,
        placement,
        consumers: [],
      };
      values.push(value);
      node.outputs.push(value);
    }
    nodes.push(node);
  }
  return { nodes, values };
}

function* connect(header: Header, nodes: GraphNode[], values: GraphValue[]): Steps<void> {
  let edge = 0;
  for (const [position, node] of nodes.entries()) {
    if (position % NODES_IN_STEP === 0) yield;
    const count = entry(header.forms, entry(header.nodeForms, position))[2];
    const firstRow = entry(node.outputs, 0).row;
    for (let operand = 0; operand < count; operand++) {
      const value = entry(values, firstRow - entry(header.inputs, edge++));
      node.inputs.push(value);
      if (value.consumers.at(-1) !== node) value.consumers.push(node);
    }
  }
}
