/** Paints parts of a scene: frames at the back, then edges, then cards. */

import { Frame, GroupCard } from "../boxes/group-card";
import { LeafCard } from "../boxes/leaf-card";
import { ShapeMark } from "../boxes/shape-mark";
import type { Stage } from "../stage";
import type { Parts } from "./culling";
import { Edges } from "./edges";

/** `bare` leaves out text and buttons. */
export function Drawing({ stage, parts, bare }: { stage: Stage; parts: Parts; bare: boolean }) {
  const shared = { stage, bare };
  return (
    <>
      <g>
        {parts.frames.map(
          ({ box, box: { item }, x, y }) =>
            item.kind === "group" && <Frame key={item.key} {...{ ...shared, box, item, x, y }} />,
        )}
      </g>
      <g>
        {parts.edges.map((edges) => (
          <Edges key={edges.level.group.key} {...shared} {...edges} />
        ))}
      </g>
      <g>
        {parts.cards.map(({ box, box: { item }, x, y }) =>
          item.kind === "group" && item.role === "shape" && !box.inside ? (
            <ShapeMark key={item.key} {...{ stage, box, item, x, y }} />
          ) : item.kind === "group" ? (
            <GroupCard key={item.key} {...{ ...shared, box, item, x, y }} />
          ) : (
            <LeafCard key={item.key} {...{ ...shared, box, item, x, y }} />
          ),
        )}
      </g>
    </>
  );
}
