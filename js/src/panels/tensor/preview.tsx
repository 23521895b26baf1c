/** The synced corner of a tensor, which needs no kernel. */

import type { NdArray, Shape } from "../../protocol";
import { elementAt, exactElement, roundedElement } from "../../text/digits";
import { concreteShape, product } from "../../text/quantities";
import { longAxes } from "./slice";
import type { TensorSource } from "./sources";

export const PREVIEW_LINES = 4;
const INSPECTOR_CHARACTERS = 42;

interface Corner {
  lines: { text: string; exact: string }[][];
  /** The tensor has elements that are not shown. */
  elided: boolean;
}

/** Lays a preview out in lines of `characters` at most, with exact digits where all of it fits. */
export function cornerOf(preview: NdArray, shape: Shape | null, characters: number): Corner {
  const count = product(preview.shape);
  const elements = Array.from({ length: count }, (_, offset) => elementAt(preview, offset));
  const [, columnAxis] = longAxes(preview.shape);
  const stride = columnAxis === undefined ? null : (preview.shape[columnAxis] ?? 1);

  function arrange(textOf: typeof exactElement) {
    const cells = elements.map((each) => ({ text: textOf(each), exact: exactElement(each) }));
    const widest = Math.max(...cells.map(({ text }) => text.length));
    const fitting = Math.max(1, Math.floor((characters + 1) / (widest + 1)));
    const columns = Math.min(fitting, stride ?? fitting);
    const step = stride ?? columns;
    const length = Math.min(PREVIEW_LINES, Math.ceil(count / step));
    const lines = Array.from({ length }, (_, at) => cells.slice(at * step, at * step + columns));
    return widest > characters && textOf === exactElement ? [] : lines;
  }

  const exact = arrange(exactElement);
  const lines = exact.flat().length === count ? exact : arrange(roundedElement);
  const sizes = concreteShape(shape);
  return { lines, elided: sizes === null || lines.flat().length < product(sizes) };
}

/** The preview in place of the inspector's heatmap. */
export function SyncedPreview({ source: { summary, shape } }: { source: TensorSource }) {
  if (!summary?.preview || summary.preview.shape.includes(0)) return null;
  return (
    <div class="gw-synced-preview">
      <Preview preview={summary.preview} shape={shape} characters={INSPECTOR_CHARACTERS} />
    </div>
  );
}

export function Preview(props: { preview: NdArray; shape: Shape | null; characters: number }) {
  if (props.preview.shape.includes(0)) return <span class="gw-faint">empty</span>;
  const { lines, elided } = cornerOf(props.preview, props.shape, props.characters);
  return (
    <div class="gw-preview" style={{ "--columns": lines[0]?.length ?? 1 }}>
      {lines.flat().map(({ text, exact }, at) => (
        <span key={at} title={exact} data-nonfinite={/NaN|Inf/.test(text) || undefined}>
          {`${text} `}
        </span>
      ))}
      {elided && <i title="The leading corner of a larger tensor">…</i>}
    </div>
  );
}
