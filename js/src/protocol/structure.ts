/** The graph as the page holds it: a mirror of the Python model, without the numbers. */

export type Kind = "input" | "parameter" | "constant" | "op" | "statement";
export type Direction = "TB" | "LR" | "BT" | "RL";
export type Shape = readonly (number | string | null)[];

/** As Graphviz holds them: quotes undone, other backslashes in place. `html` has no outer `<>`. */
export type DotAttrs = Readonly<Record<string, string | { html: string }>>;

export interface Source {
  file: string;
  line: number;
  text: string;
}

export interface GraphNode {
  /** Stable across deletions, so ids may have gaps. */
  id: number;
  name: string;
  op: string;
  kind: Kind;
  /** One entry per edge, in operand order; a value may repeat. */
  inputs: GraphValue[];
  /** Never empty. */
  outputs: GraphValue[];
  cluster: GraphCluster | null;
  /** The clusters that this op runs, such as the branches of `If`. */
  bodies: readonly GraphCluster[];
  /** Each value is its Python `repr`, so NaN and big integers arrive exactly. */
  attrs: readonly (readonly [name: string, text: string])[];
  overwrites: number | null;
  marked: boolean;
  /** It only rearranges one tensor, as `view` and `transpose` do. */
  isShapeOp: boolean;
  source: Source | null;
  backend: string | null;
  /** Set on nodes that a DOT file's author styled. */
  dot: DotAttrs | null;
  /** By input position. Ports arrive as `tailport` and `headport`. */
  edgeAttrs: Readonly<Record<number, DotAttrs>> | null;
}

export interface GraphValue {
  /** Its place in `Graph.values`, and its row in `Numbers`. */
  row: number;
  producer: GraphNode;
  /** Its place in `producer.outputs`. */
  index: number;
  name: string;
  /** Null where even the rank is unknown. */
  shape: Shape | null;
  /** The shape was worked out or declared, not seen on an array. */
  inferred: boolean;
  dtype: string | null;
  device: string | null;
  placement: string | null;
  /** Each node once, in creation order. */
  consumers: GraphNode[];
}

export interface GraphCluster {
  path: string;
  label: string;
  className: string | null;
  backend: string | null;
  parent: GraphCluster | null;
  children: GraphCluster[];
  /** Direct members only. A cluster may be empty, as an identity module is. */
  members: GraphNode[];
  /** What the module or body returned. These may have been made outside it. */
  returned: GraphValue[];
  isBody: boolean;
  dot: DotAttrs | null;
}

export const isCluster = (part: GraphNode | GraphCluster): part is GraphCluster => "path" in part;

export interface DotStyle {
  directed: boolean;
  attrs: DotAttrs;
  /** Subgraphs that only steer the layout, as `{rank=same; a b}` does. */
  groups: { attrs: DotAttrs; nodes: GraphNode[] }[];
}

export interface Graph {
  name: string;
  /** In creation order, which is not always topological. Cycles are allowed. */
  nodes: GraphNode[];
  nodeById: ReadonlyMap<number, GraphNode>;
  values: GraphValue[];
  /** Parents come before their children. */
  clusters: GraphCluster[];
  clusterByPath: ReadonlyMap<string, GraphCluster>;
  outputs: { name: string; value: GraphValue }[];
  /** The op that raised. */
  error: { node: GraphNode; message: string } | null;
  /** Limits of the source that the user should see, such as "values per module only". */
  notes: string[];
  /** Set if the graph is a DOT file to be drawn as its author styled it. */
  dot: DotStyle | null;
}
