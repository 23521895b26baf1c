/** The mirror of graphwidget/view/wire/annotations.py. */

type Columns = Record<string, Record<string | number, unknown>>;

export type AnnotationsHeader = Record<"graph" | "cluster" | "node" | "value", Columns>;

/**
 * The facts that graphwidget/model/facts declares as shown, by the names given there.
 * Inside a fact, a node is its id, a value its row, a cluster its path, and a float a `WireFloat`.
 */
export interface Annotations {
  ofGraph<T>(name: string): T | null;
  ofCluster<T>(name: string, path: string): T | null;
  ofNode<T>(name: string, id: number): T | null;
  ofValue<T>(name: string, row: number): T | null;
}

export function readAnnotations(header: AnnotationsHeader): Annotations {
  // A path is users' text, and may be "constructor".
  const fact = <T>(column: Columns[string] | undefined, key: string | number) =>
    column && Object.hasOwn(column, key) ? (column[key] as T) : null;
  return {
    ofGraph: (name) => fact(header.graph[name], ""),
    ofCluster: (name, path) => fact(header.cluster[name], path),
    ofNode: (name, id) => fact(header.node[name], id),
    ofValue: (name, row) => fact(header.value[name], row),
  };
}
