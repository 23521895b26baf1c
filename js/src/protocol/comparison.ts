/** How two runs stand to each other. The mirror of graphwidget/view/wire/comparison.py. */

import { Summaries, type SummariesHeader } from "./decode-summaries";
import { readFloat, type WireFloat } from "./packet";
import type { Part, Summary } from "./summary";

export type Verdict = "match" | "differs" | "not compared";

export interface Difference {
  verdict: Verdict;
  /**
   * Relative error; Infinity where shapes or NaNs disagree; null if not measured.
   * That of an added value is against its operand.
   */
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
  /** Why it has this verdict, and any argument that changed. */
  note: string;
}

export interface Comparison {
  /** Python decides and words the verdict, so that both sides say the same. */
  outcome: "fault" | "no fault" | "incomplete";
  headline: string;
  reason: string;
  notes: readonly string[];
  addedNodeIds: readonly number[];
  changed: readonly { nodeId: number; text: string }[];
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

export interface ComparisonHeader extends Omit<Comparison, "rows" | "partnerSummary"> {
  rows: ([ComparedValue["partner"], WireDifference, WireDifference | null, string] | null)[];
  summaries: SummariesHeader;
  bodyStart: number;
}

function readDifference([verdict, error]: WireDifference): Difference {
  return { verdict, error: readFloat(error) };
}

export async function readComparison(
  header: ComparisonHeader,
  body: Uint8Array,
  rows: number,
): Promise<Comparison> {
  const { rows: compared, summaries, bodyStart, ...verdict } = header;
  const partners = await Summaries.read(summaries, body.subarray(bodyStart), rows);
  return {
    ...verdict,
    rows: compared.map(
      (row) =>
        row && {
          partner: row[0],
          value: readDifference(row[1]),
          grad: row[2] && readDifference(row[2]),
          note: row[3],
        },
    ),
    partnerSummary: (row, part) => partners.summary(row, part),
  };
}
