/** The statistics of a value beside those of its gradient, and in a comparison of both runs. */

import type { ComponentChildren } from "preact";
import type { Host } from "../../host/host";
import type { Exclusion, Stats } from "../../protocol";
import {
  concreteShape,
  grouped,
  isFlawed,
  MOMENTS,
  momentText,
  percent,
  product,
} from "../../text/quantities";
import { Badge } from "../parts/controls";
import { stateNote } from "../parts/states";
import type { TensorSource } from "../tensor/sources";

const EXCLUSION_NOTES: Record<Exclusion["kind"], string> = {
  mask: "The value's figures include the fill of a mask.",
  unwritten: "The value's figures include elements that were never written.",
};

export function Statistics(props: {
  sources: readonly TensorSource[];
  host: Host;
  exclusion: Exclusion | null;
}) {
  const { sources } = props;
  const row = (name: string, cell: (stats: Stats, source: TensorSource) => ComponentChildren) => (
    <tr key={name} data-stat={name}>
      <th scope="row">{name}</th>
      {sources.map((source) => (
        <td key={source.label} data-part={source.part} data-side={source.side}>
          {source.summary?.stats ? (
            cell(source.summary.stats, source)
          ) : (
            <span class="gw-faint">–</span>
          )}
        </td>
      ))}
    </tr>
  );
  const nonfiniteRow = (name: string, key: "nan" | "inf") =>
    sources.some(({ summary }) => summary?.stats?.[key]) &&
    row(name, (stats) => (
      <span data-nonfinite={stats[key] > 0 || undefined}>{grouped(stats[key])}</span>
    ));

  const caveats = [
    sources.some(({ summary }) => isFlawed(summary?.stats)) && "Min to norm leave out NaN and Inf.",
    props.exclusion && EXCLUSION_NOTES[props.exclusion.kind],
  ].filter(Boolean);

  return (
    <table class="gw-statistics" aria-label="Statistics">
      {caveats.length > 0 && <caption>{caveats.join(" ")}</caption>}
      <thead>
        <tr>
          <td>
            {sources.some(({ dtype }) => dtype?.startsWith("complex")) && (
              <span class="gw-faint" title="Complex numbers count by their magnitude">
                of |z|
              </span>
            )}
          </td>
          {sources.map(({ label, summary }) => {
            const note = summary && stateNote(summary, props.host);
            return (
              <th key={label} scope="col">
                {note && (
                  <Badge tone={note.tone} title={note.detail}>
                    {note.badge}
                  </Badge>
                )}{" "}
                {label}
              </th>
            );
          })}
        </tr>
      </thead>
      <tbody>
        {MOMENTS.map((moment) =>
          row(moment, (stats, { dtype }) => {
            const { short, exact } = momentText(stats, moment, dtype);
            return <span title={exact}>{short}</span>;
          }),
        )}
        {row("zeros", ({ zeros }, { shape }) => {
          const sizes = concreteShape(shape);
          const text = sizes ? percent(zeros, product(sizes)) : grouped(zeros);
          return (
            <span title={grouped(zeros)} data-zero={text === "100%" || undefined}>
              {text}
            </span>
          );
        })}
        {nonfiniteRow("NaN", "nan")}
        {nonfiniteRow("Inf", "inf")}
      </tbody>
    </table>
  );
}
