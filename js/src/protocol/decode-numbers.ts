/** The mirror of graphwidget/view/wire/numbers.py. */

import { type AnnotationsHeader, readAnnotations } from "./annotations";
import { type ComparisonHeader, readComparison } from "./comparison";
import { Summaries, type SummariesHeader } from "./decode-summaries";
import type { Exclusion, Finding, Numbers } from "./numbers";
import { type Bytes, readFloat, unpack, type WireFloat } from "./packet";
import type { Diagnosis } from "./problems";
import type { Reruns } from "./reruns";

interface Header {
  reruns: Reruns;
  structure: string;
  step: number | null;
  rows: number;
  pending: number;
  progress?: number;
  summaries: SummariesHeader;
  annotations: AnnotationsHeader;
  exclusions: Record<number, Exclusion>;
  finding: Finding | null;
  diagnosis: Diagnosis | null;
  comparison: ComparisonHeader | null;
}

export interface DecodedNumbers extends Numbers {
  /** The key of the structure that these numbers belong to. */
  structure: string;
  step: number | null;
  /** How many summaries Python has yet to work out. The diagnosis counts as one. */
  pending: number;
}

export async function decodeNumbers(bytes: Bytes): Promise<DecodedNumbers> {
  const { header, body } = await unpack<Header>(bytes);
  const summaries = await Summaries.read(header.summaries, body, header.rows);
  const annotations = readAnnotations(header.annotations);
  return {
    ...header.reruns,
    structure: header.structure,
    step: header.step,
    pending: header.pending,
    progress: header.progress ?? null,
    summary: (row, part) => summaries.summary(row, part),
    keeping: (row, part) => summaries.keeping(row, part),
    stats: (row, part) => summaries.stats(row, part),
    dropped: summaries.dropped,
    hasNaN: summaries.hasNaN,
    hasInf: summaries.hasInf,
    exclusion: (row) => header.exclusions[row] ?? null,
    annotations,
    updateRatio: (row) => readFloat(annotations.ofValue<WireFloat>("update_ratio", row)),
    finding: header.finding,
    diagnosis: header.diagnosis,
    comparison: header.comparison && (await readComparison(header.comparison, body, header.rows)),
  };
}
