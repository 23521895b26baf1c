/** A group: folded into a card, or open as a frame. */

import type { GroupItem, Tree } from "../../graph";
import type { Box, Rect } from "../../layout";
import type { Paint } from "../../state/color/coloring";
import { framePaint } from "../drawing/dot-colors";
import type { Stage } from "../stage";
import { holdsError, itemAttributes, paintAttributes } from "./attributes";
import { Badges, Level } from "./badges";
import { GlyphButton, HeadingText, Ring } from "./box-parts";
import { groupHeading, groupLabels } from "./labels";
import { BUTTON, GAP, GROUP_HEIGHT, INDENT, LINE, PAD, ROW } from "./measure";
import { shorten, textWidth } from "./text-width";

interface Props {
  stage: Stage;
  box: Box;
  item: GroupItem;
}

type Placed = Props & Pick<Rect, "x" | "y"> & { bare: boolean };

function groupAttributes({ stage, box, item, x, y }: Placed, tree: Tree) {
  const { title, subtitle } = groupHeading(item);
  return {
    ...itemAttributes(stage, item, x, y),
    "aria-label": `${item.cluster?.path ?? title} ${subtitle}`.trim(),
    "aria-expanded": box.inside !== null,
    "data-cluster-path": item.cluster?.path,
    "data-group": item.role,
    "data-fault": holdsError(tree, item) ? "around-raised" : undefined,
  };
}

/** A backend's cluster has its colour whatever `color_by` is. */
function backendPaint({ store }: Stage, { cluster }: GroupItem): Paint | null {
  const color = cluster?.backend && store.backends.value.get(cluster.backend);
  return color ? { color, solid: false, text: null } : null;
}

function Buttons({ box, item }: Omit<Props, "stage">) {
  const name = item.cluster?.path ?? item.label;
  return (
    <>
      <GlyphButton
        glyph={box.inside ? "down" : "right"}
        action="toggle"
        hint={`${box.inside ? "Fold" : "Open"} ${name}`}
        x={13}
        path={item.cluster?.path}
      />
      {item.cluster && (
        <GlyphButton glyph="info" action="select" hint={`Inspect ${name}`} x={box.width - 14} />
      )}
    </>
  );
}

function ShareBar({ shares, width }: { shares: NonNullable<Paint["shares"]>; width: number }) {
  const room = width - INDENT - PAD - 1.5 * (shares.length - 1) - 2 * shares.length;
  let left = INDENT;
  return (
    <>
      {shares.map(([color, share]) => {
        const span = Math.max(1, 2 + share * room);
        left += span + 1.5;
        return (
          <rect
            key={left}
            x={left - span - 1.5}
            y={42}
            width={span}
            height={2.5}
            rx={1.25}
            fill={color}
          />
        );
      })}
    </>
  );
}

function FoldedContent({
  stage,
  width,
  item,
  tree,
}: Omit<Props, "box"> & { width: number; tree: Tree }) {
  const labels = groupLabels(tree, item);
  const paint = stage.store.paintOf(item);
  const baseline = paint?.shares ? 35 : 37;
  const room = width - INDENT - PAD - GAP - textWidth(labels.size, "note");
  const heading = (
    <HeadingText title={labels.title} subtitle={labels.subtitle} room={width - INDENT - BUTTON} />
  );
  if (item.role === "unused") return heading;
  return (
    <>
      {heading}
      <text class="gw-note" x={INDENT} y={baseline}>
        {shorten(labels.shape, "note", room)}
      </text>
      <text class="gw-note gw-end" x={width - PAD} y={baseline}>
        {labels.size}
      </text>
      {paint?.shares && <ShareBar shares={paint.shares} width={width} />}
      {labels.outputs && (
        <text class="gw-note gw-outputs" x={INDENT} y={GROUP_HEIGHT + ROW - 8}>
          {shorten(labels.outputs, "note", width - INDENT - PAD)}
        </text>
      )}
    </>
  );
}

/** Also stands for an open group that is too small on the screen to show its inside. */
export function GroupCard(props: Placed) {
  const { stage, box, item, bare } = props;
  const tree = stage.picture.peek()?.scene.tree;
  if (!tree) return null;
  const { width, height } = box;
  const paint = stage.store.paintOf(item);
  const attributes = groupAttributes(props, tree);
  return (
    <g
      class={box.inside ? "gw-card gw-block" : "gw-card gw-folded"}
      {...attributes}
      {...paintAttributes(paint?.solid || box.inside ? paint : backendPaint(stage, item))}
      data-action="toggle"
      data-fault={
        attributes["data-fault"] ??
        (stage.store.faultOf(item)?.origin ? "around-origin" : undefined)
      }
    >
      {tree.graph.dot && !bare && <title>{item.label}</title>}
      <Ring width={box.width} height={box.height} radius={9} />
      {!bare && item.repeat && (
        <rect class="gw-sheet" x={6} y={6} width={width} height={height} rx={9} />
      )}
      {!bare && <rect class="gw-sheet" x={3} y={3} width={width} height={height} rx={9} />}
      <rect class="gw-body" width={width} height={height} rx={9} />
      {!bare && !box.inside && (
        <>
          <FoldedContent stage={stage} width={width} item={item} tree={tree} />
          <Buttons box={box} item={item} />
          <Badges stage={stage} item={item} width={width} />
          <Level stage={stage} item={item} width={width} height={height} />
        </>
      )}
    </g>
  );
}

export function Frame(props: Placed) {
  const { stage, box, item, bare } = props;
  const tree = stage.picture.peek()?.scene.tree;
  if (!tree) return null;
  const { width, height } = box;
  const paint = framePaint(box.inside?.colors);
  // In a traced graph, edges enter to the right of the room that layout keeps for the title.
  const room = tree.graph.dot ? width - GAP : Math.min(320, width);
  return (
    <g
      class="gw-frame"
      {...groupAttributes(props, tree)}
      {...paintAttributes(backendPaint(stage, item))}
      data-shade={item.depth % 2}
    >
      <rect class="gw-body" width={width} height={height} rx={12} style={paint.body} />
      <g class="gw-header" data-action="toggle" style={paint.title}>
        {tree.graph.dot && !bare && <title>{item.label}</title>}
        <rect width={width} height={LINE} rx={12} />
        {!bare && <HeadingText {...groupHeading(item)} room={room - INDENT} />}
        {!bare && <Buttons box={box} item={item} />}
      </g>
    </g>
  );
}
