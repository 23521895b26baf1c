/** How the selected value stands to its partner in the other run. */

import type { Comparison, GraphValue, Verdict } from "../../protocol";
import { PART_NAMES, PARTS, typeText } from "../../text/types";
import { Badge, Facts, Notice, Section, type Tone } from "../parts/controls";
import { errorText } from "./findings";

const TONES: Record<Verdict, Tone> = {
  match: "success",
  differs: "warning",
  "not compared": "neutral",
};

export function Verdicts({ comparison, value }: { comparison: Comparison; value: GraphValue }) {
  const row = comparison.rows[value.row];
  const isFirst = comparison.firstNodeId === value.producer.id;
  const aside = isFirst && <Badge tone="warning">first divergence</Badge>;
  const note = isFirst ? comparison.reason : row?.note;
  if (!row?.partner) {
    return (
      <Section title="Comparison" aside={aside}>
        <Notice>
          {row ? "Added in B: A has no such op." : "Not compared: A has no matching value."} {note}
        </Notice>
      </Section>
    );
  }
  const [a, b] = comparison.names;
  const verdicts = PARTS.flatMap((part) => {
    const difference = row[part];
    if (!difference) return [];
    const text = (
      <>
        <Badge tone={TONES[difference.verdict]}>{difference.verdict}</Badge> {errorText(difference)}
      </>
    );
    return [[PART_NAMES[part], text] as const];
  });
  return (
    <Section title="Comparison" aside={aside}>
      <Facts
        entries={[
          ["A", `${a}: ${row.partner.name} ${typeText(row.partner)}`],
          ["B", `${b}: ${value.name} ${typeText(value)}`],
          ...verdicts,
        ]}
      />
      {note && <Notice>{note}</Notice>}
    </Section>
  );
}
