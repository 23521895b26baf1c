/** The mirror of graphwidget/view/wire/structure.py. */

import { type Bytes, entry, unpack } from "./packet";
import { each, ITEMS_IN_STEP, inSlices, nextTask, type Steps } from "./steps";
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
  /** 0 stands for `op_n` on the nth node of an op, counted from 0. */
  names: (string | 0)[];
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

/** The first `push` makes room for seventeen entries, so short lists are made at their size. */
const SHORT = 4;
const NONE: never[] = [];

export async function decodeStructure(bytes: Bytes): Promise<Graph> {
  const { header } = await unpack<Header>(bytes);
  if (header.names.length > ITEMS_IN_STEP) await nextTask();
  return inSlices(readGraph(header));
}

function* readGraph(header: Header): Steps<Graph> {
  const clusters = yield* readClusters(header);
  const clusterByPath = new Map<string, GraphCluster>();
  yield* each(clusters, (cluster) => clusterByPath.set(cluster.path, cluster));
  const { nodes, values } = yield* readNodes(header, clusters);
  yield* connect(header, nodes, values);
  yield* each(header.clusters, (record, index) => {
    entry(clusters, index).returned = record[5].map((row) => entry(values, row));
  });
  const nodeById = new Map<number, GraphNode>();
  yield* each(nodes, (node) => nodeById.set(node.id, node));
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

function* readClusters(header: Header): Steps<GraphCluster[]> {
  const clusters: GraphCluster[] = [];
  yield* each(header.clusters, ([path, label, className, backend, , , isBody, dot]) =>
    clusters.push({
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
  yield* each(header.clusters, (record, index) => {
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
  const counts = new Map<string, number>();
  yield* each(header.names, (given, position) => {
    id += entry(header.idSteps, position);
    clusterNumber += entry(header.clusterSteps, position);
    const form = entry(header.nodeForms, position);
    const [op, kind, inputs, outputs, overwrites, marked, backend, , attrs, isShapeOp] = entry(
      header.forms,
      form,
    );
    const count = counts.get(op) ?? 0;
    counts.set(op, count + 1);
    const name = given === 0 ? `${op}_${count}` : given;
    const extras = header.extras[position];
    const node: GraphNode = {
      id,
      name,
      op,
      kind,
      inputs: new Array(inputs),
      outputs: new Array(outputs),
      cluster: clusters[clusterNumber] ?? null,
      bodies: extras?.bodies.map((body) => entry(clusters, body)) ?? NONE,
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
        consumers: NONE,
      };
      values.push(value);
      node.outputs[index] = value;
    }
    nodes.push(node);
  });
  return { nodes, values };
}

function connect(header: Header, nodes: GraphNode[], values: GraphValue[]): Steps<void> {
  let edge = 0;
  return each(nodes, (node) => {
    const firstRow = entry(node.outputs, 0).row;
    for (let operand = 0; operand < node.inputs.length; operand++) {
      const value = entry(values, firstRow - entry(header.inputs, edge++));
      node.inputs[operand] = value;
      if (value.consumers.at(-1) === node) continue;
      if (value.consumers.length < SHORT) value.consumers = value.consumers.concat([node]);
      else value.consumers.push(node);
    }
  });
}
