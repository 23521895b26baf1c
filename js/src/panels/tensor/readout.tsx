/** The exact number under the cursor, in every tensor of the same shape. */

import { useEffect } from "preact/hooks";
import { exactElement } from "../../text/digits";
import { bracketed } from "./index-text";
import { LabelsAt, Word } from "./label-parts";
import type { Words } from "./labels";
import type { TensorReader } from "./reader";
import { type Index, single } from "./slice";
import type { TensorSource } from "./sources";

export function Readout(props: {
  cursor: Index;
  words: Words;
  sources: readonly TensorSource[];
  readerOf: (source: TensorSource) => TensorReader;
}) {
  const own = props.sources.find(({ part, side }) => part === "value" && side === "b");
  const token = own && props.readerOf(own).element(props.cursor);
  return (
    <div class="gw-element" aria-live="polite">
      {props.cursor.length > 0 && <div class="gw-element-index">{bracketed(props.cursor)}</div>}
      <LabelsAt words={props.words} index={props.cursor} />
      <dl class="gw-readout">
        {props.sources.map((source) => (
          <Entry
            key={source.label}
            cursor={props.cursor}
            source={source}
            reader={props.readerOf(source)}
          />
        ))}
      </dl>
      {token && <Word text={props.words.token(token)} />}
    </div>
  );
}

function Entry(props: { cursor: Index; source: TensorSource; reader: TensorReader }) {
  const { cursor, source, reader } = props;
  useEffect(() => reader.want("element", cursor.map(single)), [reader, cursor]);
  const element = reader.element(cursor);
  const text = element && exactElement(element);
  return (
    <div>
      <dt>{source.label}</dt>
      <dd
        data-element={source.part}
        data-side={source.side}
        data-nonfinite={/NaN|Inf/.test(text ?? "") || undefined}
      >
        {text ?? <span class="gw-faint">{reader.problem.value ? "not available" : "…"}</span>}
      </dd>
    </div>
  );
}
