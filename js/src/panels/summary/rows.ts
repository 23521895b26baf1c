/** Orders the rows of the summary, and matches them with the picture's boxes. */

import type { Graph, GraphCluster, SummaryRow, SummaryTable } from "../../protocol";
import { isCluster } from "../../protocol";
import type { Target } from "../../state/emphasis";

export interface Order {
  column: number;
  isDescending: boolean;
}

export interface Line {
  row: SummaryRow;
  /** With the labels of the rows around it, for when sorting has taken it from under them. */
  path: string;
}

export function linesOf({ rows, titles }: SummaryTable, order: Order | null): Line[] {
  const labels: string[] = [];
  const lines = rows.map((row) => {
    labels.splice(row.level, Infinity, row.cells[0] ?? "");
    return { row, path: labels.join(".") };
  });
  if (!order) return lines;
  const { column, isDescending } = order;
  const sign = isDescending ? -1 : 1;
  const textOf = ({ row, path }: Line) => (column === 0 ? path : (row.cells[column] ?? ""));
  return lines.sort((a, b) => {
    const field = column - (titles.length - a.row.numbers.length);
    if (field < 0) return sign * textOf(a).localeCompare(textOf(b), "en", { numeric: true });
    const [x = null, y = null] = [a.row.numbers[field], b.row.numbers[field]];
    // What is unknown comes last in either direction.
    return x === null || y === null ? Number(x === null) - Number(y === null) : sign * (x - y);
  });
}

export const targetsOf = (graph: Graph, { parts }: SummaryRow): Target[] =>
  parts.flatMap<Target>(
    (part) =>
      (typeof part === "string" ? graph.clusterByPath.get(part) : graph.nodeById.get(part)) ?? [],
  );

/** Its own row, or else that of the nearest module around it. */
export function rowOf({ rows }: SummaryTable, target: Target): SummaryRow | undefined {
  const holding = (part: string | number) => rows.find(({ parts }) => parts.includes(part));
  let row = isCluster(target) ? undefined : holding(target.id);
  let around: GraphCluster | null = isCluster(target) ? target : target.cluster;
  for (; around && !row; around = around.parent) row = holding(around.path);
  return row;
}
