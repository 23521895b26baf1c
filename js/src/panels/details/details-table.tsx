/** The table that a node expands into, in place. Its size depends on the structure alone. */

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { elementCount } from "../../graph";
import type { GraphNode, GraphValue, Part, Summary } from "../../protocol";
import { flawCounts } from "../../state/flaws";
import type { Store } from "../../state/store";
import { MOMENTS, momentText, nonfiniteText, percent } from "../../text/quantities";
import {
  axesText,
  callText,
  dotEntries,
  PARTS,
  shapeText,
  signatureText,
  typeText,
} from "../../text/types";
import { Badge } from "../parts/controls";
import { stateNote } from "../parts/states";
import { PREVIEW_LINES, Preview } from "../tensor/preview";
import { sharerName, sharersOf } from "./shared-memory";

const WIDTH = 470;
const ROW = 21;
const LINE = 14;
const PREVIEW_CHARACTERS = 28;
const MOST_SHARERS = 20;

type Row = readonly [label: string, lines: number];

/** A node of a plain DOT file has attributes where others have tensors. */
const isDrawing = ({ dot, outputs }: GraphNode) =>
  dot !== null && outputs.every(({ shape, dtype }) => shape === null && dtype === null);

function rowsOf(node: GraphNode): Row[] {
  if (isDrawing(node)) return dotEntries(node.dot).map(([name]) => [name, 1]);
  const scalar = node.outputs.every((value) => (elementCount(value) ?? 2) <= 1);
  return [
    ["Op", 2],
    ...(node.outputs.length > 1 ? [["Output", 1] as const] : []),
    ["Shape", 1],
    ["Dtype", 1],
    ["Device", 1],
    ["Overwrites", 1],
    ["Parts", 1],
    ["Numbers", scalar ? 1 : PREVIEW_LINES],
    ["Statistics", 3],
    ["Address", 1],
    ["Shared with", 1],
  ];
}

const heightOf = (lines: number) => ROW + (lines - 1) * LINE;

export function detailsSize(node: GraphNode): { width: number; height: number } {
  const height = rowsOf(node).reduce((sum, [, lines]) => sum + heightOf(lines), ROW);
  return { width: isDrawing(node) ? 280 : WIDTH, height };
}

export function DetailsTable({ store, node }: { store: Store; node: GraphNode }) {
  const selection = store.selection.value;
  const selected =
    selection?.kind === "node" && selection.node === node ? selection.value.index : null;
  // The table shows the selected output, and stays with it when the selection moves on.
  const [last, setLast] = useState(0);
  if (selected !== null && selected !== last) setLast(selected);
  const chosen = selected ?? last;
  const choose = (output: number) =>
    selected === null ? setLast(output) : store.select(node, output);
  const value = node.outputs[chosen] ?? node.outputs[0];
  if (!value) return null;
  const drawing = isDrawing(node);
  const cells = drawing
    ? Object.fromEntries(dotEntries(node.dot).map(([name, text]) => [name, [line(text)]]))
    : tensorCells(store, value, choose);

  return (
    <table class="gw-details" data-details-for={node.id} aria-label={`Details of ${node.name}`}>
      <colgroup>
        <col style={{ width: 76 }} />
        <col />
        <col />
      </colgroup>
      <tbody>
        <tr data-row="Name">
          <th scope="row">{node.id}</th>
          <td colSpan={2}>
            <Cell lines={1}>
              {line(drawing ? node.name : `${value.name} :: ${typeText(value)}`)}
            </Cell>
          </td>
        </tr>
        {rowsOf(node).map(([label, lines]) => {
          const contents = cells[label] ?? [];
          const heading = !drawing && label === "Parts";
          const Tag = heading ? "th" : "td";
          return (
            <tr key={label} data-row={label}>
              <th scope="row">{heading ? "" : label}</th>
              {contents.map((content, at) => (
                <Tag key={at} colSpan={2 / contents.length} scope={heading ? "col" : undefined}>
                  <Cell lines={lines}>{content}</Cell>
                </Tag>
              ))}
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}

function Cell({ lines, children }: { lines: number; children: ComponentChildren }) {
  return (
    <div class="gw-details-cell" style={{ height: heightOf(lines) }}>
      {children}
    </div>
  );
}

const NOTHING = <span class="gw-faint">–</span>;

const line = (text: string | null | undefined) =>
  text ? (
    <div class="gw-one-line" title={text}>
      {text}
    </div>
  ) : (
    NOTHING
  );

function tensorCells(
  store: Store,
  value: GraphValue,
  choose: (output: number) => void,
): Record<string, ComponentChildren[]> {
  const node = value.producer;
  const [graph, numbers] = [store.graph.value, store.numbers.value];
  const perPart = (cell: (summary: Summary, part: Part) => ComponentChildren) =>
    PARTS.map((part) => {
      const summary = numbers?.summary(value.row, part);
      return summary ? cell(summary, part) : NOTHING;
    });
  const axes = axesText(store.host.meaningOf(value));
  const overwritten = node.overwrites === null ? undefined : node.inputs[node.overwrites];
  const isLeaf = node.inputs.length === 0 && node.op === node.kind && node.attrs.length === 0;

  return {
    Op: [
      <>
        {line(isLeaf ? node.op : callText(node))}
        <div class="gw-muted">{line(signatureText(node))}</div>
      </>,
    ],
    Output: [<OutputChoice key="choice" value={value} choose={choose} />],
    Shape: [
      value.inferred ? inferredShape(value) : line(shapeText(value.shape)),
      ...(axes
        ? [
            <div key="axes" class="gw-muted" data-fact="axes">
              {line(axes)}
            </div>,
          ]
        : []),
    ],
    Dtype: [line(value.dtype)],
    Device: [line([value.device, value.placement].filter(Boolean).join(" · "))],
    Overwrites: [line(overwritten && `input ${node.overwrites}: ${overwritten.name}`)],
    Parts: PARTS.map((part) => <Heading key={part} store={store} value={value} part={part} />),
    Numbers: perPart(({ preview, text }) => {
      if (text !== null) return <pre title={text}>{text}</pre>;
      if (!preview) return NOTHING;
      return <Preview preview={preview} shape={value.shape} characters={PREVIEW_CHARACTERS} />;
    }),
    Statistics: perPart((summary, part) => (
      <Statistics summary={summary} value={value} part={part} />
    )),
    Address: perPart(({ address }) => line(address)),
    "Shared with": perPart((_, part) => {
      const sharers = graph && numbers ? sharersOf(graph, numbers, value, part) : [];
      const names = sharers.slice(0, MOST_SHARERS).map(sharerName);
      return line([...names, ...(sharers.length > MOST_SHARERS ? ["…"] : [])].join(", "));
    }),
  };
}

const inferredShape = ({ shape }: GraphValue) => (
  <div class="gw-one-line" title={`${shapeText(shape)}, inferred`}>
    <u>{shapeText(shape)}</u>
  </div>
);

function OutputChoice({ value, choose }: { value: GraphValue; choose: (output: number) => void }) {
  return (
    <select
      aria-label="Output"
      value={value.index}
      onChange={(event) => choose(Number(event.currentTarget.value))}
    >
      {value.producer.outputs.map(({ index, name }) => (
        <option key={index} value={index}>
          {name}
        </option>
      ))}
    </select>
  );
}

function Heading({ store, value, part }: { store: Store; value: GraphValue; part: Part }) {
  const numbers = store.numbers.value;
  const summary = numbers?.summary(value.row, part);
  const note = summary && stateNote(summary, store.host);
  const counts = summary?.stats;
  const flaws = numbers && flawCounts(numbers, value.row, part);
  const nonfinite = flaws && nonfiniteText(flaws);
  const kind = part === "value" && numbers?.exclusion(value.row)?.kind;
  const compared = numbers?.comparison?.rows[value.row];
  const verdict = compared?.partner && compared[part]?.verdict;
  return (
    <div class="gw-details-heading">
      {part === "value" ? "Value" : "Grad"}
      {nonfinite && (
        <Badge tone="nan" title="The statistics below leave these out">
          {nonfinite}
        </Badge>
      )}
      {kind && (
        <Badge title={counts ? nonfiniteText(counts) : ""}>
          {kind === "mask" ? "masked" : kind}
        </Badge>
      )}
      {verdict === "not compared" && <Badge tone="warning">{verdict}</Badge>}
      {note && (
        <Badge tone={note.tone} title={note.detail}>
          {note.badge}
        </Badge>
      )}
    </div>
  );
}

function Statistics({ summary, value, part }: { summary: Summary; value: GraphValue; part: Part }) {
  const { stats, preview } = summary;
  if (!stats) return NOTHING;
  const count = elementCount(value);
  const dtype = preview?.dtype ?? (part === "value" ? value.dtype : null);
  const zeros = count ? percent(stats.zeros, count) : String(stats.zeros);
  const entries = [
    ...MOMENTS.map((moment) => ({ name: moment, ...momentText(stats, moment, dtype) })),
    { name: "zeros", short: zeros, exact: String(stats.zeros) },
  ];
  return (
    <div class="gw-details-stats">
      {entries.map(({ name, short, exact }) => (
        <div
          key={name}
          class="gw-one-line"
          title={exact}
          data-stat={name}
          data-zero={short === "100%" || undefined}
        >
          <span class="gw-muted">{name}</span> {short}
        </div>
      ))}
    </div>
  );
}
