/** A folded run of shape ops: a small mark on its edge, with a dot for each op. */

import { type GroupItem, nodesIn } from "../../graph";
import type { Box, Point } from "../../layout";
import { formatShape } from "../../text/short";
import type { Stage } from "../stage";
import { itemAttributes, paintAttributes } from "./attributes";
import { Ring } from "./box-parts";

const MOST_DOTS = 3;
const DOT_GAP = 4.5;
/** The pointer may miss the mark by so much. */
const SLACK = 5;

interface Props extends Point {
  stage: Stage;
  box: Box;
  item: GroupItem;
}

function shapeChange(run: GroupItem): string {
  const ops = nodesIn(run);
  const shapes = [ops[0]?.inputs[0], ops.at(-1)?.outputs[0]].map((value) => value?.shape ?? null);
  return shapes.includes(null) ? "" : shapes.map(formatShape).join(" → ");
}

export function ShapeMark({ stage, box: { width, height }, item, x, y }: Props) {
  const paint = stage.store.paintOf(item);
  const fault = stage.store.faultOf(item);
  const dots = Math.min(item.size, MOST_DOTS);
  const lines = [item.label, shapeChange(item), paint?.text, fault?.text, "Click to show"];
  return (
    <g
      class="gw-card gw-mark"
      {...itemAttributes(stage, item, x, y)}
      {...paintAttributes(paint?.solid || paint?.text ? paint : null)}
      aria-label={`shape ops ${item.label}`}
      role="treeitem"
      aria-expanded={false}
      data-group="shape"
      data-action="toggle"
    >
      <title>{lines.filter(Boolean).join("\n")}</title>
      <rect
        x={-SLACK}
        y={-SLACK}
        width={width + 2 * SLACK}
        height={height + 2 * SLACK}
        fill="transparent"
      />
      <Ring width={width} height={height} radius={height / 2} />
      <rect class="gw-body" width={width} height={height} rx={height / 2} />
      {Array.from({ length: dots }, (_, dot) => width / 2 + (dot - (dots - 1) / 2) * DOT_GAP).map(
        (cx) => (
          <circle key={cx} cx={cx} cy={height / 2} r={1.3} />
        ),
      )}
    </g>
  );
}
