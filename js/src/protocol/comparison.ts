/** How two runs stand to each other. The mirror of graphwidget/view/comparison_wire.py. */

import { Summaries, type SummariesHeader } from "./decode-summaries";
import type { Part, Summary } from "./numbers";
import { readFloat, type WireFloat } from "./packet";

export type Verdict = "match" | "differs" | "not compared";

export interface Difference {
  verdict: Verdict;
  /** Relative error; Infinity where shapes or NaNs disagree; null if not compared. */
  error: number | null;
}

/** How one value of the shown graph (B) stands to its partner in the other run (A). */
export interface ComparedValue {
  /** The partner's name and type, or null if B added this value. */
  partner: {
    name: string;
    dtype: string | null;
    shape: readonly (number | string | null)[] | null;
  } | null;
  value: Difference;
  /** Null if neither run has a gradient here. */
  grad: Difference | null;
}

export interface Comparison {
  names: readonly [a: string, b: string];
  firstNodeId: number | null;
  /** By row of B; null where the comparison says nothing of that value. */
  rows: readonly (ComparedValue | null)[];
  /** Nodes of A that B lacks. */
  removed: readonly { name: string; op: string; cluster: string | null }[];
  /** The summary of a row's partner in A. */
  partnerSummary(row: number, part: Part): Summary | null;
}

type WireDifference = [verdict: Verdict, error: WireFloat | null];

export interface ComparisonHeader extends Pick<Comparison, "names" | "firstNodeId" | "removed"> {
  rows: ([ComparedValue["partner"], WireDifference, WireDifference | null] | null)[];
  summaries: SummariesHeader;
  bodyStart: number;
}

function readDifference([verdict, error]: WireDifference): Difference {
  return { verdict, error: readFloat(error) };
}

export function readComparison(
  header: ComparisonHeader,
  body: Uint8Array,
  rows: number,
): Comparison {
  const partners = new Summaries(header.summaries, body.subarray(header.bodyStart), rows);
  return {
    names: header.names,
    firstNodeId: header.firstNodeId,
    removed: header.removed,
    rows: header.rows.map(
      (row) =>
        row && {
          partner: row[0],
          value: readDifference(row[1]),
          grad: row[2] && readDifference(row[2]),
        },
    ),
    partnerSummary: (row, part) => partners.summary(row, part),
  };
}
