/** What a run costs. The mirror of graphwidget/view/wire/costs.py. */

import { type Bytes, unpack } from "./packet";

export interface OpCost {
  flops: number;
  /** Its FLOPs are not known. */
  isUncounted: boolean;
  seconds: number;
  backwardSeconds: number;
  /** What autograd holds for it. Several ops may hold one storage. */
  storages: readonly (readonly [id: number, bytes: number])[];
}

export interface SummaryRow {
  /** The paths of like clusters, or the ids of ops outside every module. */
  parts: readonly (string | number)[];
  level: number;
  cells: readonly string[];
  /** What the last cells stand for; null where unknown. */
  numbers: readonly (number | null)[];
}

/** `g.summary()`, with Python's own text. */
export interface SummaryTable {
  titles: readonly string[];
  rows: readonly SummaryRow[];
  total: readonly string[];
  notes: readonly string[];
}

export interface Costs {
  step: number | null;
  /** By node id. An op that costs nothing is left out. */
  ops: ReadonlyMap<number, OpCost>;
  /** False where the size of some product is unknown. */
  hasTotalFlops: boolean;
  hasTimes: boolean;
  table: SummaryTable;
}

interface Header extends Omit<Costs, "ops" | "hasTimes"> {
  ops: [number, number, boolean, number, number, OpCost["storages"]][];
}

export async function decodeCosts(bytes: Bytes): Promise<Costs> {
  const { header } = await unpack<Header>(bytes);
  const ops = new Map<number, OpCost>();
  for (const [id, flops, isUncounted, seconds, backwardSeconds, storages] of header.ops)
    ops.set(id, { flops, isUncounted, seconds, backwardSeconds, storages });
  return { ...header, ops, hasTimes: [...ops.values()].some(({ seconds }) => seconds > 0) };
}
