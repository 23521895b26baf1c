/** What a summary must not leave out: NaNs, infinities, and tensors of nothing but zeros. */

import { elementCount } from "../graph";
import type { GraphValue, Numbers, Part } from "../protocol";

export type Flaw = "NaN" | "Inf";

export const isInexact = ({ dtype }: GraphValue) => dtype === null || /float|complex/.test(dtype);

/** A mask's infinities and the contents of unwritten memory do not count. */
export function flawCounts(numbers: Numbers, row: number, part: Part) {
  return (part === "value" && numbers.exclusion(row)) || numbers.stats(row, part);
}

export function flawOf(numbers: Numbers, row: number, part: Part): Flaw | null {
  const counts = flawCounts(numbers, row, part);
  return counts?.nan ? "NaN" : counts?.inf ? "Inf" : null;
}

export function flawIn(level: number | null): Flaw | null {
  if (level === null || Number.isFinite(level)) return null;
  return Number.isNaN(level) ? "NaN" : "Inf";
}

export const worse = (a: Flaw | null, b: Flaw | null) => (a === "NaN" ? a : (b ?? a));

export function isAllZero(numbers: Numbers, value: GraphValue, part: Part): boolean {
  const stats = isInexact(value) ? numbers.stats(value.row, part) : null;
  const isUnwritten = part === "value" && numbers.exclusion(value.row)?.kind === "unwritten";
  return Boolean(stats?.zeros && stats.zeros === elementCount(value) && !isUnwritten);
}

export function isNotCompared({ comparison }: Numbers, { row }: GraphValue): boolean {
  const compared = comparison?.rows[row];
  return Boolean(compared?.partner && compared.value.verdict === "not compared");
}
