/** A graph's outputs before and after an edit: for logits, the likeliest words. */

import { elementCount } from "../../graph";
import type { Graph, GraphValue, Numbers } from "../../protocol";
import type { Store } from "../../state/store";
import { elementAt, exactElement, roundedFloat } from "../../text/digits";
import { concreteShape, counted, isFlawed, nonfiniteText } from "../../text/quantities";
import { errorText } from "../comparison/findings";
import { wordsOf } from "../tensor/labels";
import { meaningOfSource, openingOf } from "../tensor/meaning";
import { Ranks, ScoresTitle } from "../tensor/ranking";
import { sliceThrough } from "../tensor/slice";
import { isReadable, sourcesOf, type TensorSource } from "../tensor/sources";
import { useReaders } from "../tensor/use-readers";
import { RunButton } from "./run-button";

const MOST_OUTPUTS = 3;
const RANKS = 5;
const SIDE_NAMES = { a: "Before", b: "After", diff: "" };

interface Props {
  store: Store;
  numbers: Numbers;
  sample: number;
}

export function Outputs(props: Props & { graph: Graph }) {
  const { outputs } = props.graph;
  const isScored = ({ value }: { value: GraphValue }) => {
    const kind = props.store.host.meaningOf(value)?.scores?.kind;
    return kind !== undefined && kind !== "attention";
  };
  // Beside logits, only a loss is worth the room. The rest are caches and hidden states.
  const telling = outputs.some(isScored)
    ? outputs.filter((output) => isScored(output) || elementCount(output.value) === 1)
    : outputs;
  const rest = telling.length - MOST_OUTPUTS;
  return (
    <div class="gw-outputs">
      {telling.slice(0, MOST_OUTPUTS).map(({ name, value }) => (
        <Output key={`${name} ${value.row}`} {...props} name={name} value={value} />
      ))}
      {rest > 0 && <span class="gw-muted">and {counted(rest, "more output")}</span>}
    </div>
  );
}

function Output({
  store,
  numbers,
  sample,
  name,
  value,
}: Props & { name: string; value: GraphValue }) {
  const readerOf = useReaders(store, numbers, value);
  const sides = sourcesOf(numbers, value).filter(
    ({ part, side }) => part === "value" && side !== "diff",
  );
  const difference = numbers.comparison?.rows[value.row]?.value;
  const meaning = store.host.meaningOf(value);
  const show = () => store.focus(value.producer, value.index);

  function likeliest(source: TensorSource) {
    const [shape, reader] = [concreteShape(source.shape), readerOf(source)];
    const words = wordsOf(meaningOfSource(source, meaning), reader.labels);
    const { scores } = words;
    if (!shape || !scores || !isReadable(source) || reader.problem.value) return null;
    const batch = words.names.indexOf("batch");
    const cursor = openingOf(shape, meaning).cursor.map((at, axis) =>
      axis === batch ? Math.min(sample, (shape[axis] ?? 1) - 1) : at,
    );
    const window = sliceThrough(shape, [scores.axis], cursor).spans;
    return {
      title: (
        <>
          <ScoresTitle scores={scores} words={words} cursor={cursor} />
          {(shape[batch] ?? 1) > 1 && <span>in sample {cursor[batch]}</span>}
        </>
      ),
      ranks: <Ranks {...{ reader, words, window, scores }} most={RANKS} onJump={show} />,
    };
  }

  const ranked = sides.map(likeliest);
  const isDropped = sides.some(({ summary }) => summary?.state === "dropped");
  return (
    <section
      class="gw-output"
      aria-label={`Output ${name}`}
      data-ranked={ranked.some(Boolean) || undefined}
    >
      <div class="gw-ranking-head">
        <button type="button" class="gw-text-button" onClick={show}>
          {name}
        </button>
        {ranked.at(-1)?.title}
        <span class="gw-muted">
          {difference?.verdict === "differs"
            ? errorText(difference) + (isDropped ? " or more" : "")
            : difference?.verdict}
        </span>
        {isDropped && (
          <RunButton store={store} action={{ action: "recompute", row: value.row, part: "value" }}>
            Not kept: recompute
          </RunButton>
        )}
      </div>
      {sides.map((source, at) => (
        <div key={source.side} class="gw-ranking" data-run={source.side}>
          <span class="gw-muted">{SIDE_NAMES[source.side]}</span>
          {ranked[at]?.ranks ?? <span>{summaryText(source, value)}</span>}
        </div>
      ))}
    </section>
  );
}

function summaryText({ summary }: TensorSource, value: GraphValue): string {
  const { preview, stats } = summary ?? {};
  if (preview && elementCount(value) === 1) return exactElement(elementAt(preview, 0));
  if (!stats) return "no numbers";
  const moments = (["mean", "std"] as const).flatMap((name) =>
    stats[name] === null ? [] : [`${name} ${roundedFloat(stats[name])}`],
  );
  return [...moments, ...(isFlawed(stats) ? [nonfiniteText(stats)] : [])].join(", ");
}
