/** The tensors of a cluster that its one number on the card would hide. */

import type { GraphValue, Numbers, Part } from "../../protocol";
import { flawOf, isAllZero, isNotCompared } from "../../state/flaws";
import type { Store } from "../../state/store";
import { GrowingList, Section } from "../parts/controls";
import { ValueLink } from "../parts/links";

export function ClusterNumbers(props: {
  store: Store;
  numbers: Numbers;
  parameters: readonly GraphValue[];
  results: readonly GraphValue[];
}) {
  const { store, numbers, results } = props;
  const all = [...results, ...props.parameters];
  const lists: [title: string, part: Part, values: GraphValue[]][] = [
    ["NaN or Inf", "value", all.filter(({ row }) => flawOf(numbers, row, "value"))],
    ["NaN or Inf gradient", "grad", all.filter(({ row }) => flawOf(numbers, row, "grad"))],
    ["Zero gradient", "grad", all.filter((value) => isAllZero(numbers, value, "grad"))],
    ["All zeros", "value", results.filter((value) => isAllZero(numbers, value, "value"))],
    ["Not compared", "value", all.filter((value) => isNotCompared(numbers, value))],
  ];
  return (
    <>
      {lists.map(
        ([title, part, values]) =>
          values.length > 0 && (
            <Section key={title} title={title} count={values.length}>
              <GrowingList items={values}>
                {(value) => <ValueLink store={store} value={value} part={part} />}
              </GrowingList>
            </Section>
          ),
      )}
    </>
  );
}
