/** Graphs for the tests of folding and layout: built by hand, model-like, and random. */

import fc from "fast-check";
import type { Graph, GraphCluster, GraphNode, GraphValue, Kind } from "../../src/protocol";

export class Builder {
  readonly graph: Graph;
  readonly #nodeById = new Map<number, GraphNode>();
  readonly #clusterByPath = new Map<string, GraphCluster>();
  #current: GraphCluster | null = null;

  constructor() {
    this.graph = {
      name: "test",
      nodes: [],
      nodeById: this.#nodeById,
      values: [],
      clusters: [],
      clusterByPath: this.#clusterByPath,
      outputs: [],
      error: null,
      notes: [],
      dot: null,
    };
  }

  addCluster(label: string, className: string | null, parent = this.#current): GraphCluster {
    const path = parent ? `${parent.path}.${label}` : label;
    const cluster: GraphCluster = {
      ...{ path, label, className, backend: null, parent, isBody: false, dot: null },
      ...{ children: [], members: [], returned: [] },
    };
    parent?.children.push(cluster);
    this.graph.clusters.push(cluster);
    this.#clusterByPath.set(path, cluster);
    return cluster;
  }

  module(label: string, className: string | null, body: () => GraphValue): GraphValue {
    const outer = this.#current;
    const cluster = this.addCluster(label, className);
    this.#current = cluster;
    const result = body();
    cluster.returned.push(result);
    this.#current = outer;
    return result;
  }

  node(kind: Kind, op: string, outputCount = 1, cluster = this.#current): GraphNode {
    const id = this.graph.nodes.length;
    const name = kind === "op" ? `${op}_${id}` : op;
    const node: GraphNode = {
      ...{ id, name, op, kind, cluster, inputs: [], outputs: [], bodies: [], attrs: [] },
      ...{ overwrites: null, marked: false, source: null, backend: null },
      ...{ dot: null, edgeAttrs: null, isShapeOp: /^(view|transpose|unsqueeze)$/.test(op) },
    };
    for (let index = 0; index < outputCount; index++) {
      const value: GraphValue = {
        ...{ row: this.graph.values.length, producer: node, index, name, consumers: [] },
        ...{ shape: [2, 3], inferred: false, dtype: "float32", device: null, placement: null },
      };
      node.outputs.push(value);
      this.graph.values.push(value);
    }
    cluster?.members.push(node);
    this.graph.nodes.push(node);
    this.#nodeById.set(id, node);
    return node;
  }

  connect(value: GraphValue, node: GraphNode): void {
    node.inputs.push(value);
    if (value.consumers.at(-1) !== node) value.consumers.push(node);
  }

  input = (name = "x") => this.node("input", name).outputs[0];
  parameter = (name = "weight") => this.node("parameter", name).outputs[0];

  op(op: string, ...inputs: GraphValue[]): GraphValue {
    const node = this.node("op", op);
    for (const value of inputs) this.connect(value, node);
    return node.outputs[0];
  }

  layer(label: string, className: string, x: GraphValue): GraphValue {
    return this.module(label, className, () => this.op(label, x, this.parameter()));
  }

  finish(value: GraphValue): Graph {
    this.graph.outputs.push({ name: "logits", value });
    return this.graph;
  }
}

export function transformer(layers: number): Graph {
  const b = new Builder();
  const block = (x: GraphValue, mask: GraphValue) => {
    const normed = b.layer("ln_1", "LayerNorm", x);
    const attended = b.module("attn", "Attention", () => {
      const [q, k, v] = ["q", "k", "v"].map((n) => b.op("view", b.layer(n, "Linear", normed)));
      const weights = b.op("softmax", b.op("add", b.op("matmul", q, k), mask));
      return b.layer("proj", "Linear", b.op("matmul", weights, v));
    });
    const middle = b.op("add", x, attended);
    const again = b.layer("ln_2", "LayerNorm", middle);
    const mlp = () => b.layer("down", "Linear", b.op("gelu", b.layer("up", "Linear", again)));
    return b.op("add", middle, b.module("mlp", "MLP", mlp));
  };
  const ids = b.input("input_ids");
  const hidden = b.module("transformer", "Model", () => {
    const positions = b.op("unsqueeze", b.op("arange"));
    b.op("all", b.op("diff", positions));
    const mask = b.op("where", b.op("le", b.op("arange"), b.op("arange")));
    let x = b.op("add", b.layer("wte", "Embedding", ids), b.layer("wpe", "Embedding", positions));
    b.module("h", "ModuleList", () => {
      for (let i = 0; i < layers; i++) x = b.module(`${i}`, "Block", () => block(x, mask));
      return x;
    });
    return b.layer("ln_f", "LayerNorm", x);
  });
  return b.finish(b.layer("lm_head", "Linear", hidden));
}

export function residualChain(ops: number): Graph {
  const b = new Builder();
  let x = b.input();
  for (let made = 0; made < ops; made += 3) x = b.op("add", x, b.op("relu", b.op("mul", x)));
  return b.finish(x);
}

/** Every first op is made before any second one, so the order of running interleaves them. */
export function experts(count: number, depth: number): Graph {
  const b = new Builder();
  const x = b.input();
  let branches = Array.from({ length: count }, () => x);
  for (let step = 0; step < depth; step++) branches = branches.map((v) => b.op("matmul", v));
  const concat = b.node("op", "concat");
  for (const value of branches) b.connect(value, concat);
  return b.finish(concat.outputs[0]);
}

const pick = fc.nat(1 << 20);
const KINDS: Kind[] = ["op", "op", "op", "op", "op", "input", "parameter", "constant"];

/** Cycles, self loops, repeated operands, several outputs, interleaved and empty clusters, bodies. */
export function anyGraph({
  maxNodes = 24,
  cyclic = true,
  maxInputs = 3,
} = {}): fc.Arbitrary<Graph> {
  const cluster = fc.record({ parent: pick, named: fc.boolean(), returned: fc.option(pick) });
  const node = fc.record({
    kind: fc.constantFrom(...KINDS),
    cluster: pick,
    isShapeOp: fc.boolean(),
    outputs: fc.constantFrom(1, 1, 1, 3),
    inputs: fc.array(pick, { maxLength: maxInputs, size: "max" }),
    body: fc.oneof({ weight: 9, arbitrary: fc.constant(null) }, pick),
  });
  return fc
    .record({
      clusters: fc.array(cluster, { maxLength: 7 }),
      nodes: fc.array(node, { maxLength: maxNodes, size: "max" }),
      outputs: fc.array(pick, { maxLength: 3 }),
    })
    .map((spec) => {
      const b = new Builder();
      // A report of a failure must not try to print the cyclic graph itself.
      Object.assign(b.graph, { [fc.toStringMethod]: () => JSON.stringify(spec) });
      const { clusters, nodes, values, outputs } = b.graph;
      const place = (choice: number) => clusters[choice % (clusters.length + 1)] ?? null;
      spec.clusters.forEach(({ parent, named }, index) => {
        b.addCluster(`c${index}`, named ? "Module" : null, place(parent));
      });
      for (const n of spec.nodes) {
        b.node(n.kind, n.kind, n.outputs, place(n.cluster)).isShapeOp =
          n.kind === "op" && n.isShapeOp;
      }
      spec.nodes.forEach(({ kind, inputs, body }, index) => {
        const reachable = cyclic ? values.length : nodes[index].outputs[0].row;
        if (kind !== "op" || !reachable) return;
        for (const choice of inputs) b.connect(values[choice % reachable], nodes[index]);
        const owned = cyclic && body !== null && place(body);
        if (!owned) return;
        owned.isBody = true;
        nodes[index].bodies = [owned];
      });
      if (!values.length) return b.graph;
      spec.clusters.forEach(({ returned }, index) => {
        if (returned !== null) clusters[index].returned.push(values[returned % values.length]);
      });
      for (const choice of spec.outputs) {
        outputs.push({ name: `out${outputs.length}`, value: values[choice % values.length] });
      }
      return b.graph;
    });
}
