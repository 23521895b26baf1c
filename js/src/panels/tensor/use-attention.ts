/** The maps of a fused attention op. The structure does not list them, so they are asked for. */

import { useEffect, useState } from "preact/hooks";
import type { GraphValue, Numbers, Outline } from "../../protocol";
import type { Store } from "../../state/store";
import type { Side, TensorSource } from "./sources";

export interface Attention {
  sources: TensorSource[];
  /** Why there are none. Null while they are awaited. */
  problem: string | null;
}

const COMPARED_LABELS: Record<Side, string> = { a: "A", b: "B", diff: "B − A" };

/** Null for any other op. */
export function useAttention(
  { host }: Store,
  numbers: Numbers,
  value: GraphValue,
): Attention | null {
  // The sizes hold from step to step, so the last answer for a value serves until the next.
  const [known, setKnown] = useState<(Attention & { value: GraphValue }) | null>(null);
  const isFused = host.meaningOf(value)?.hasAttention ?? false;
  const isCompared = Boolean(numbers.comparison?.rows[value.row]?.partner);
  useEffect(() => {
    if (!isFused) return;
    const request = new AbortController();
    async function sourceOf(side: Side): Promise<TensorSource> {
      const address = { row: value.row, part: "attention", ...(side !== "b" && { side }) } as const;
      const outline: Outline = await host.outline(address, request.signal);
      const label = isCompared ? COMPARED_LABELS[side] : "Weight";
      return { part: "attention", side, label, summary: null, ...outline };
    }
    const sides: Side[] = isCompared ? ["a", "b", "diff"] : ["b"];
    void Promise.allSettled(sides.map(sourceOf)).then((answers) => {
      if (request.signal.aborted) return;
      const sources = answers.flatMap((each) => (each.status === "fulfilled" ? [each.value] : []));
      const own = answers[sides.indexOf("b")];
      const problem = own?.status === "rejected" ? (own.reason as Error).message : null;
      setKnown({ value, sources, problem });
    });
    return () => request.abort();
  }, [numbers, value, isFused]);
  if (!isFused) return null;
  return known?.value === value ? known : { sources: [], problem: null };
}
