/** The box of a node or a value. */

import type { LeafItem, NodeItem, Tree } from "../../graph";
import type { Box, Point } from "../../layout";
import type { GraphValue } from "../../protocol";
import { nodeOf } from "../../state/emphasis";
import { weightState } from "../../state/problems";
import type { ViewStore } from "../../state/view-store";
import { elementAt, roundedElement } from "../../text/digits";
import { Marks } from "../drawing/dot-marks";
import { foldedModule } from "../input/actions";
import type { Stage } from "../stage";
import { borderOf, holdsError, itemAttributes, paintAttributes } from "./attributes";
import { Badges, Level } from "./badges";
import { BASELINE, GlyphButton, HeadingText, Ring } from "./box-parts";
import { type LeafLabels, leafLabels } from "./labels";
import { BUTTON, GAP, INDENT, LINE, leafHeight, PAD, ROW, tablesOf } from "./measure";
import { shorten, textWidth } from "./text-width";
import { tooltip } from "./tooltips";

/** A box is a new object in each layout. Given just its width, what only moved is not drawn anew. */
interface ContentProps {
  stage: Stage;
  width: number;
  item: LeafItem;
}

interface Props extends Point {
  stage: Stage;
  box: Box;
  item: LeafItem;
  bare: boolean;
}

const rowTop = (index: number) => LINE + 3 + index * ROW;

/** A scalar's number says more than its shape does. */
function scalarText({ drawn }: ViewStore, { shape, row }: GraphValue): string | null {
  const preview = shape?.length === 0 && drawn.value?.numbers.summary(row, "value")?.preview;
  return preview ? `= ${roundedElement(elementAt(preview, 0))}` : null;
}

interface RowProps {
  stage: Stage;
  row: LeafLabels["rows"][number];
  index: number;
  width: number;
}

/** The shape, and the longest of `levels` that leaves room for the name. The last resort cuts it. */
function rowNote(
  shape: string,
  levels: (string | null | undefined)[],
  name: string,
  width: number,
) {
  const room = width - INDENT - BUTTON - GAP;
  const texts = levels.filter(Boolean).map((level) => `${shape} · ${level}`);
  const fitting = texts.find((text) => textWidth(text + name, "note") <= room);
  return fitting ?? shorten(texts.at(-1) ?? shape, "note", texts.length ? room - 24 : width / 2);
}

function WeightRow({ stage: { store }, row: { value, name, shape }, index, width }: RowProps) {
  const node = value.producer;
  const paint = store.coloring.value?.node(node) ?? null;
  const fault = store.findFault.value?.([node]);
  const remark = store.coloring.value?.remark?.(value);
  const drawn = store.drawn.value;
  const state = drawn ? weightState(drawn.graph, drawn.numbers, value) : undefined;
  const problem = store.findProblems.value?.([node])[0];
  const oddState = state === "trainable" ? undefined : state?.replace("gradient", "grad");
  const level = fault
    ? [[fault.text, fault.gradient].filter(Boolean).join(", "), fault.text, fault.brief]
    : [paint?.text ?? remark ?? oddState, paint?.brief];
  const shownNote = rowNote(scalarText(store, value) ?? shape, level, name, width);
  const selection = store.selection.value;
  const isExpanded = store.expanded.value.has(node.id);
  return (
    <g
      class="gw-row"
      transform={`translate(0 ${rowTop(index)})`}
      data-node-id={node.id}
      data-row={value.row}
      data-action="select"
      data-border={node.marked ? "marked" : "leaf"}
      data-fault={fault ? (fault.origin ? "origin" : "carrier") : undefined}
      data-weight={state}
      data-problem={problem?.severity}
      data-zero={remark?.includes("zero") || undefined}
      data-selected={(selection?.kind === "node" && selection.node === node) || undefined}
      data-hit={store.hits.value.has(node) || undefined}
      {...paintAttributes(paint?.solid ? paint : null)}
    >
      <title>{tooltip(value.name, [value], store.host, store.drawn.value?.numbers)}</title>
      <rect x={3} width={width - 6} height={ROW} rx={4} />
      <circle cx={13} cy={ROW / 2} r={2.5} />
      {state === "no gradient" && <path d={`M9 ${ROW / 2 + 4}l8 -8`} />}
      <text class="gw-note" x={INDENT} y={12.5}>
        {shorten(name, "note", width - INDENT - BUTTON - GAP - textWidth(shownNote, "note"))}
      </text>
      <text class="gw-note gw-end" x={width - BUTTON} y={12.5}>
        {shownNote}
      </text>
      <GlyphButton
        glyph={isExpanded ? "up" : "down"}
        action="expand"
        hint={isExpanded ? "Hide details" : "Show details"}
        x={width - 12}
        y={ROW / 2}
      />
    </g>
  );
}

function Tables({ stage, width, item, top }: ContentProps & { item: NodeItem; top: number }) {
  const nodes = tablesOf(item, stage.picture.value?.input.expanded ?? new Set());
  if (nodes.length === 0) return null;
  const { Table, size } = stage.details;
  const height = nodes.reduce((sum, node) => sum + size(node).height, 0);
  return (
    <foreignObject x={1} y={top} width={width - 2} height={height}>
      <div class="gw-tables">
        {nodes.map((node) => (
          <div key={node.id} style={{ height: size(node).height }}>
            <Table store={stage.store} node={node} />
          </div>
        ))}
      </div>
    </foreignObject>
  );
}

/** What is wrong with the weights that have no row. */
function unlistedRemarks(store: ViewStore, item: LeafItem, listed: number): Set<string> {
  const weights = item.kind === "node" ? item.weights.slice(listed) : [];
  const fault = store.findFault.value?.(weights.map(({ producer }) => producer));
  const remarks = weights.map((weight) => store.coloring.value?.remark?.(weight));
  return new Set([fault?.text, fault?.gradient, ...remarks].flatMap((text) => text ?? []));
}

function LeafContent({ stage, width, item, tree }: ContentProps & { tree: Tree }) {
  const labels = leafLabels(tree, item);
  const [value, ...others] = item.kind === "node" ? item.node.outputs : [item.value];
  const scalar = value && others.length === 0 ? scalarText(stage.store, value) : null;
  const note = shorten(scalar ?? labels.shape, "note", width / 2);
  const room = width - INDENT - BUTTON - (note ? GAP + textWidth(note, "note") : 0);
  const lastRow = labels.rows.length + Number(labels.more !== null);
  const isExpanded = item.kind === "node" && stage.store.expanded.value.has(item.node.id);
  return (
    <>
      <rect class="gw-swatch" x={9} y={10} width={8} height={8} rx={2.5} />
      <HeadingText title={labels.title} subtitle={labels.subtitle} room={room} />
      <text class="gw-note gw-end" x={width - BUTTON} y={BASELINE}>
        {note}
      </text>
      {leafHeight(labels) > LINE && <path class="gw-rule" d={`M1 ${LINE}H${width - 1}`} />}
      {labels.rows.map((row, index) => (
        <WeightRow key={row.value.row} stage={stage} row={row} index={index} width={width} />
      ))}
      {labels.more && (
        <text class="gw-note" x={INDENT} y={rowTop(labels.rows.length) + 12.5}>
          {[labels.more, ...unlistedRemarks(stage.store, item, labels.rows.length)].join(" · ")}
        </text>
      )}
      {labels.outputs && (
        <text class="gw-note gw-outputs" x={PAD - 2} y={rowTop(lastRow) + 12.5}>
          {shorten(labels.outputs, "note", width - 2 * PAD)}
        </text>
      )}
      {item.kind === "node" && (
        <>
          <GlyphButton
            glyph={isExpanded ? "up" : "down"}
            action="expand"
            hint={isExpanded ? "Hide details" : "Show details"}
            x={width - 12}
          />
          <Tables stage={stage} width={width} item={item} top={leafHeight(labels)} />
        </>
      )}
    </>
  );
}

export function LeafCard({ stage, box, item, x, y, bare }: Props) {
  const { store } = stage;
  const scene = stage.picture.value?.scene;
  if (!scene) return null;
  const { tree } = scene;
  const node = nodeOf(item);
  const isNode = item.kind === "node";
  const fault = store.faultOf(item);
  const module = foldedModule(item, scene.open)?.cluster;
  const keepsOwnColors = box.marks && store.host.settings.color_by.value === "op";
  const radius = isNode ? 7 : LINE / 2;
  return (
    <g
      class={box.marks ? "gw-card gw-foreign" : "gw-card"}
      {...itemAttributes(stage, item, x, y)}
      {...paintAttributes(keepsOwnColors ? null : store.paintOf(item))}
      aria-label={isNode ? `${node.name}, ${node.op}` : `value ${item.value.name}`}
      {...(module && { "aria-expanded": false, "data-cluster-path": module.path })}
      data-action="select"
      data-node-id={isNode ? node.id : undefined}
      data-row={isNode ? undefined : item.value.row}
      data-kind={isNode ? node.kind : "value"}
      data-border={isNode ? borderOf(tree.graph, node) : undefined}
      data-fault={holdsError(tree, item) ? "raised" : fault?.origin ? "origin" : undefined}
    >
      <title>
        {isNode
          ? tooltip(node.name, node.outputs, store.host, store.drawn.value?.numbers)
          : tooltip(item.value.name, [item.value], store.host, store.drawn.value?.numbers)}
      </title>
      <Ring width={box.width} height={box.height} radius={radius} />
      <rect class="gw-body" width={box.width} height={box.height} rx={radius} />
      {box.marks && <Marks marks={box.marks} />}
      {!box.marks && !bare && (
        <LeafContent stage={stage} width={box.width} item={item} tree={tree} />
      )}
      {module && !bare && (
        <GlyphButton
          glyph="right"
          action="toggle"
          hint={`Open ${module.className ?? module.label}`}
          x={13}
          path={module.path}
        />
      )}
      {!bare && <Badges stage={stage} item={item} width={box.width} />}
      {!bare && !box.marks && (
        <Level stage={stage} item={item} width={box.width} height={box.height} />
      )}
    </g>
  );
}
