/** The mirror of graphwidget/view/numbers_wire.py. */

import { Summaries, type SummariesHeader } from "./decode-summaries";
import type { ComparedValue, Comparison, Difference, Finding, Numbers, Verdict } from "./numbers";
import { type Bytes, unpack } from "./packet";

/** NaN and the infinities arrive as text. */
type WireFloat = number | string;
type WireDifference = [verdict: Verdict, error: WireFloat | null];

interface ComparisonHeader extends Pick<Comparison, "names" | "firstNodeId" | "removed"> {
  rows: ([ComparedValue["partner"], WireDifference, WireDifference | null] | null)[];
  summaries: SummariesHeader;
  bodyStart: number;
}

interface Header {
  structure: string;
  step: number | null;
  rows: number;
  pending: number;
  summaries: SummariesHeader;
  updateRatios: Record<number, WireFloat>;
  finding: Finding | null;
  comparison: ComparisonHeader | null;
}

export interface DecodedNumbers extends Numbers {
  /** The key of the structure that these numbers belong to. */
  structure: string;
  step: number | null;
  /** How many summaries Python has yet to work out. */
  pending: number;
}

export async function decodeNumbers(bytes: Bytes): Promise<DecodedNumbers> {
  const { header, body } = await unpack<Header>(bytes);
  const summaries = new Summaries(header.summaries, body, header.rows);
  return {
    structure: header.structure,
    step: header.step,
    pending: header.pending,
    summary: (row, part) => summaries.summary(row, part),
    keeping: (row, part) => summaries.keeping(row, part),
    stats: (row, part) => summaries.stats(row, part),
    hasNaN: summaries.hasNaN,
    updateRatio: (row) => readFloat(header.updateRatios[row] ?? null),
    finding: header.finding,
    comparison: header.comparison && readComparison(header.comparison, body, header.rows),
  };
}

function readFloat(number: WireFloat | null): number | null {
  return number === null ? null : Number(number);
}

function readDifference([verdict, error]: WireDifference): Difference {
  return { verdict, error: readFloat(error) };
}

function readComparison(header: ComparisonHeader, body: Uint8Array, rows: number): Comparison {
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
