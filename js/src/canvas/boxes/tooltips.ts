/** What a box's tooltip says of its numbers, beyond its name. */

import type { Host } from "../../host/host";
import type { GraphValue, Numbers } from "../../protocol";
import { flawCounts, isAllZero, isNotCompared } from "../../state/flaws";
import { counted, nonfiniteText } from "../../text/quantities";
import { axesText, PART_NAMES, PARTS } from "../../text/types";

const MOST_VALUES = 8;

function remarks(numbers: Numbers, value: GraphValue): string[] {
  const lines = PARTS.flatMap((part) => {
    const counts = flawCounts(numbers, value.row, part);
    const text = isAllZero(numbers, value, part) ? "all zeros" : counts && nonfiniteText(counts);
    return text ? [`${PART_NAMES[part]}: ${text}`] : [];
  });
  const kind = numbers.exclusion(value.row)?.kind;
  if (kind) lines.push(kind === "mask" ? "Has masked elements" : "Has elements never written");
  if (isNotCompared(numbers, value)) lines.push("Not compared");
  return lines;
}

export function tooltip(
  name: string,
  values: readonly GraphValue[],
  host: Host,
  numbers?: Numbers,
): string {
  const lines = values.flatMap((value) => {
    const axes = axesText(host.meaningOf(value));
    const own = [...(axes ? [`Axes: ${axes}`] : []), ...(numbers ? remarks(numbers, value) : [])];
    return values.length > 1 && own.length ? [`${value.name}: ${own.join("; ")}`] : own;
  });
  const rest = lines.splice(MOST_VALUES).length;
  return [name, ...lines, ...(rest ? [counted(rest, "more output")] : [])].join("\n");
}
