/** The largest elements of a slice: for logits the likeliest words, for a map the heeded keys. */

import { useEffect, useState } from "preact/hooks";
import type { Ranking, Scores, Window } from "../../protocol";
import { elementAt, exactElement, roundedElement, scalarOf } from "../../text/digits";
import { bracketed } from "./index-text";
import { Word } from "./label-parts";
import type { Words } from "./labels";
import { tiledAxis } from "./picture";
import type { TensorReader } from "./reader";
import { type Index, lengthOf, type Slice, sliceThrough } from "./slice";

const FIRST_RANKS = 5;
const BRIEF_RANKS = 3;

interface Props {
  reader: TensorReader;
  words: Words;
  shape: Index;
  slice: Slice;
  cursor: Index;
  /** Only the first few, in one line. */
  isBrief: boolean;
  onJump: (index: Index) => void;
}

export function Largest(props: Props) {
  const { reader, words, shape, slice, cursor } = props;
  const [isLong, setLong] = useState(false);
  const [wantsSlice, setWantsSlice] = useState(false);
  // A softmax is over the whole axis, however far the picture is zoomed in.
  const rowScores = tiledAxis(slice) === undefined ? words.scores : null;
  const row = rowScores && sliceThrough(shape, [rowScores.axis], cursor).spans;
  const hasChoice = row !== null && `${row}` !== `${slice.spans}`;
  const scores = hasChoice && wantsSlice ? null : rowScores;
  const window = scores && row ? row : slice.spans;
  const ranking = reader.ranking(window);
  const isBrief = props.isBrief && !isLong && scores !== null;
  const [count, first] = [ranking?.indices.length ?? 0, isBrief ? BRIEF_RANKS : FIRST_RANKS];
  return (
    <section
      class="gw-ranking"
      aria-label="Largest elements"
      aria-busy={!ranking}
      data-brief={isBrief || undefined}
    >
      <div class="gw-ranking-head">
        {scores ? (
          <ScoresTitle scores={scores} words={words} cursor={cursor} />
        ) : (
          <b>Largest in this slice</b>
        )}
        {hasChoice && (
          <button type="button" class="gw-text-button" onClick={() => setWantsSlice(!wantsSlice)}>
            {wantsSlice ? "This row" : "All rows"}
          </button>
        )}
        {(count > first || isLong) && (
          <button type="button" class="gw-text-button" onClick={() => setLong(!isLong)}>
            {isLong ? "Fewer" : "More"}
          </button>
        )}
      </div>
      <Ranks {...props} window={window} scores={scores} most={isLong ? count : first} />
    </section>
  );
}

export function ScoresTitle(props: { scores: Scores; words: Words; cursor: Index }) {
  const { scores, words, cursor } = props;
  const axis = scores.kind === "attention" ? cursor.length - 2 : words.names.indexOf("token");
  const text = axis < 0 ? "" : words.label(axis, cursor);
  const place = text ? <Word text={text} axis={axis} /> : `position ${cursor[axis]}`;
  if (scores.kind === "attention") return <b>{place} attends to</b>;
  return (
    <b>
      Likeliest {words.names[scores.axis] === "vocab" ? "words" : "classes"}
      {axis >= 0 && (
        <>
          {" "}
          {scores.isNext ? "after" : "at"} {place}
        </>
      )}
    </b>
  );
}

export function Ranks(props: {
  reader: TensorReader;
  words: Words;
  window: Window;
  scores: Scores | null;
  most: number;
  onJump: (index: Index) => void;
}) {
  const { reader, words, window, scores } = props;
  useEffect(() => reader.wantRanking(window), [reader, `${window}`]);
  const ranking = reader.ranking(window);
  if (!ranking) return <ol style={{ "--ranks": FIRST_RANKS }} />;
  if (ranking.indices.length === 0) return <p class="gw-muted">All are NaN, Inf or masked.</p>;
  const spread = window.flatMap((span, axis) => (lengthOf(span) > 1 ? [axis] : []));
  return (
    <>
      <ol>
        {ranking.indices.slice(0, props.most).map((index, at) => {
          const element = elementAt(ranking.elements, at);
          const share = shareOf(scalarOf(element), scores, ranking);
          const texts = spread.map((axis) => words.label(axis, index));
          const place = scores ? index[scores.axis] : bracketed(index);
          return (
            <li key={at}>
              <button
                type="button"
                class="gw-link"
                style={{ "--share": share ?? 0 }}
                title={`${bracketed(index)} ${exactElement(element)}`}
                onClick={() => props.onJump(index)}
              >
                <span class="gw-rank-label">
                  {spread.map((axis, i) => (
                    <Word key={axis} text={texts[i] ?? ""} axis={axis} />
                  ))}
                  {!(scores && texts[0]) && <span class="gw-muted">{place}</span>}
                </span>
                {(share === null || scores?.kind === "logits") && (
                  <span
                    class="gw-rank-number"
                    title={scores?.kind === "logits" ? "The logit" : undefined}
                  >
                    {roundedElement(element)}
                  </span>
                )}
                {share !== null && (
                  <b
                    data-share={share}
                    title={scores?.kind === "logits" ? "The softmax of the logits" : undefined}
                  >
                    {percentText(share)}
                  </b>
                )}
              </button>
            </li>
          );
        })}
      </ol>
      {scores && Number.isNaN(ranking.logSumExp) && (
        <p data-nonfinite>This row also holds NaN, so it has no probabilities.</p>
      )}
      {scores && ranking.logSumExp === Infinity && (
        <p data-nonfinite>This row also holds Inf, so it has no probabilities.</p>
      )}
    </>
  );
}

function shareOf(scalar: number, scores: Scores | null, { logSumExp }: Ranking): number | null {
  if (!scores || !Number.isFinite(logSumExp)) return null;
  return scores.kind === "logits" ? Math.exp(scalar - logSumExp) : scalar;
}

/** Only none and all are rounded to 0 and 100. */
function percentText(share: number): string {
  if (share === 0 || share === 1) return `${100 * share}%`;
  if (share < 0.0005) return "<0.1%";
  return share < 1 && share >= 0.9995 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}
