/** Which tensors lie in the same memory. */

import { append } from "../../graph/collections";
import { oncePer } from "../../graph/memo";
import type { Graph, GraphValue, Numbers, Part } from "../../protocol";
import { PARTS } from "../../text/types";

export interface Sharer {
  value: GraphValue;
  part: Part;
}

const sharersByStorage = oncePer((numbers: Numbers, graph: Graph) => {
  const groups = new Map<number, Sharer[]>();
  for (const value of graph.values) {
    for (const part of PARTS) {
      const storage = numbers.keeping(value.row, part)?.storage ?? null;
      if (storage !== null) append(groups, storage, { value, part });
    }
  }
  return groups;
});

export function sharersOf(graph: Graph, numbers: Numbers, value: GraphValue, part: Part): Sharer[] {
  const storage = numbers.keeping(value.row, part)?.storage ?? null;
  if (storage === null) return [];
  const group = sharersByStorage(numbers, graph).get(storage) ?? [];
  return group.filter((other) => other.value !== value || other.part !== part);
}

export const sharerName = ({ value, part }: Sharer): string =>
  part === "grad" ? `${value.name}.grad` : value.name;
