/** Which operands of an op that raised are worth showing first. */

import type { GraphNode, GraphValue, Numbers } from "../../protocol";
import { flawOf } from "../../state/flaws";

export interface Operand {
  value: GraphValue;
  position: number;
}

const JOINS = /^(cat|concat|concatenate)$/i;

/** Sizes along the axis of a concatenation may differ. */
function joinedAxis({ op, attrs }: GraphNode, rank: number): number | null {
  if (!JOINS.test(op)) return null;
  const given = attrs.find(([name]) => /^(dim|axis|dimension)$/.test(name));
  return (Number(given?.[1] ?? 0) + rank) % rank;
}

/** The operands that differ from most others, then those with a NaN or Inf, then the rest. */
export function oddOnesFirst(node: GraphNode, numbers: Numbers): Operand[] {
  const traits = node.inputs.map(({ dtype, device, shape, producer }) => {
    const axis = joinedAxis(node, shape?.length ?? 1);
    // Weights differ in shape by design.
    const sizes = producer.kind === "parameter" ? null : shape?.filter((_, at) => at !== axis);
    return [`dtype ${dtype}`, `device ${device}`, sizes ? `shape ${sizes}` : null];
  });
  const counts = new Map<string | null, number>();
  for (const trait of traits.flat()) counts.set(trait, (counts.get(trait) ?? 0) + 1);
  const rarity = (value: GraphValue, position: number) =>
    (traits[position] ?? []).reduce(
      (sum, trait) => sum + (trait ? 1 / (counts.get(trait) ?? 1) : 0),
      // Only breaks ties: most ops raise over types, not over numbers.
      flawOf(numbers, value.row, "value") ? 1e-6 : 0,
    );
  return node.inputs
    .map((value, position) => ({ value, position, rarity: rarity(value, position) }))
    .sort((a, b) => b.rarity - a.rarity);
}
