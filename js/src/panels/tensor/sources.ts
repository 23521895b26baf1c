/** The tensors that stand behind one value: its data and gradient, of one run or two. */

import type { GraphValue, Numbers, Shape, Summary, TensorPart } from "../../protocol";
import { PART_NAMES, PARTS } from "../../text/types";

export type Side = "a" | "b" | "diff";

export interface TensorSource {
  part: TensorPart;
  side: Side;
  label: string;
  shape: Shape | null;
  /** Of the elements as they arrive, where a preview tells; a gradient may have its own. */
  dtype: string | null;
  /** Null for a difference and for attention maps, which are worked out on request. */
  summary: Summary | null;
  /** Of attention maps: which axes have labels. */
  labelled?: readonly boolean[];
}

export const isReadable = ({ summary }: TensorSource): boolean =>
  summary === null || summary.state === "kept" || summary.state === "live";

export function sourcesOf(numbers: Numbers, value: GraphValue): TensorSource[] {
  const partner = numbers.comparison?.rows[value.row]?.partner;
  return PARTS.flatMap((part) => {
    function source(
      side: Side,
      summary: Summary | null,
      type: Pick<GraphValue, "shape" | "dtype">,
    ) {
      if (!summary) return [];
      const run = side.toUpperCase();
      const label = partner ? `${part === "grad" ? "Grad " : ""}${run}` : PART_NAMES[part];
      const dtype = summary.preview?.dtype ?? (part === "value" ? type.dtype : null);
      return [{ part, side, label, shape: type.shape, dtype, summary }];
    }
    const own = source("b", numbers.summary(value.row, part), value);
    if (!partner) return own;
    const other = source("a", numbers.comparison?.partnerSummary(value.row, part) ?? null, partner);
    const both: TensorSource[] = [...other, ...own];
    if (both.length < 2 || !both.every(isReadable) || `${partner.shape}` !== `${value.shape}`) {
      return both;
    }
    const label = part === "grad" ? "Grad B − A" : "B − A";
    return [...both, { part, side: "diff", label, shape: value.shape, dtype: null, summary: null }];
  });
}
