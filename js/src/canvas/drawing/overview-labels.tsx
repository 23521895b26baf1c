/** Names at a fixed size over a picture that is zoomed out too far to read, as on a map. */

import type { Rect } from "../../layout";
import { groupHeading } from "../boxes/labels";
import { shorten, textWidth } from "../boxes/text-width";
import { overlaps } from "../camera/geometry";
import type { Stage } from "../stage";

const HEIGHT = 18;
/** In pixels of the screen: smaller groups go unnamed. */
const LEAST_LENGTH = 48;
const MOST = 40;

export function OverviewLabels({ stage }: { stage: Stage }) {
  const [parts, pane] = [stage.parts.value, stage.store.pane.value];
  if (!stage.far.value || !parts || !pane) return null;
  const camera = stage.zoom.camera.value;
  const labels: (Rect & { key: string; text: string })[] = [];
  for (const { box, ...rect } of [...parts.frames, ...parts.cards]) {
    const { item } = box;
    if (item.kind !== "group" || ["setup", "shape"].includes(item.role) || labels.length === MOST)
      continue;
    // What is folded is named only at the top level, where nothing else would name it.
    const isNamed = box.inside
      ? Math.max(rect.width, rect.height) * camera.k >= LEAST_LENGTH
      : item.depth === 1;
    if (!isNamed) continue;
    const { title, subtitle } = groupHeading(item);
    const text = shorten(/^\d+$/.test(title) ? `${subtitle} ${title}` : title, "note", 160).trim();
    const width = textWidth(text, "note") + 12;
    const isRoomy = box.inside && rect.width * camera.k > width + 8;
    const x = rect.x * camera.k + camera.x + (isRoomy ? 2 : -width - 4);
    const label = {
      key: item.key,
      text,
      x,
      y: rect.y * camera.k + camera.y,
      width,
      height: HEIGHT,
    };
    const isClear = labels.every((other) => !overlaps(other, label));
    if (isClear && overlaps(label, { x: 0, y: 0, ...pane })) labels.push(label);
  }
  return (
    <g class="gw-overview-labels">
      {labels.map(({ key, text, x, y, width }) => (
        <g key={key} transform={`translate(${x} ${y})`}>
          <rect width={width} height={HEIGHT} rx={5} />
          <text class="gw-note" x={6} y={13}>
            {text}
          </text>
        </g>
      ))}
    </g>
  );
}
