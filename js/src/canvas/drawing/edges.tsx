/** The pieces of edges that lie in one open group. */

import { ancestors, type Link } from "../../graph";
import type { EdgePiece, Level } from "../../layout";
import type { GraphValue } from "../../protocol";
import { nodeOf } from "../../state/emphasis";
import { formatShape } from "../../text/short";
import type { Stage } from "../stage";
import { edgeKey } from "./animation";
import type { PlacedEdges } from "./culling";
import { Marks } from "./dot-marks";

/** The device that a link leads to, if its value lives on another. */
export function deviceReached({ value, to }: Link): string | null {
  const device = nodeOf(to).outputs[0]?.device;
  return device && value.device && device !== value.device ? device : null;
}

const CALL_HINTS: Partial<Record<Link["kind"], string>> = {
  back: "  (from one call to a later one)",
  "other call": "  (to or from another call than the one on show)",
};

const isUnused = ({ to }: Link) => ancestors(to).some(({ role }) => role === "unused");

function hint(
  { name, shape, dtype, device }: GraphValue,
  reached: string | null,
  unused: boolean,
): string {
  const move = reached && `${device} → ${reached}`;
  return [name, formatShape(shape), dtype, move, unused && "(only into unused ops)"]
    .filter(Boolean)
    .join("  ");
}

interface EdgeProps {
  stage: Stage;
  level: Level;
  piece: EdgePiece;
  bare: boolean;
}

/** It reads a signal, so Preact skips it while its props stay the same, as in a pan. */
function Edge({ stage, level, piece, bare }: EdgeProps) {
  const { links, marks, path, arrow } = piece;
  const role = stage.emphasis.value.edge(links);
  const crossing = links.find(deviceReached);
  const link = crossing ?? links[0];
  if (!link) return null;
  const isBundle = links.some(({ value }) => value !== link.value);
  const unused = links.every(isUnused);
  return (
    <g
      class="gw-edge"
      data-key={edgeKey(level, piece)}
      data-edge={
        piece.last && link.kind !== "back" && link.kind !== "other call"
          ? `${nodeOf(link.from).id}:${link.value.index}->${nodeOf(link.to).id}`
          : undefined
      }
      data-action="select"
      data-row={link.value.row}
      data-emphasis={role}
      data-unused={unused || undefined}
      data-line={crossing ? "crossing" : isBundle && !CALL_HINTS[link.kind] ? "bundle" : link.kind}
    >
      {!bare && (
        <path class="gw-edge-target" d={path}>
          <title>
            {hint(link.value, deviceReached(link), unused) + (CALL_HINTS[link.kind] ?? "")}
          </title>
        </path>
      )}
      {marks && <Marks marks={marks} />}
      {(!marks || (role && role !== "dimmed")) && <path class="gw-edge-line" d={path} />}
      {arrow && !bare && <path class="gw-edge-arrow" d={arrow} />}
    </g>
  );
}

export function Edges({
  stage,
  level,
  pieces,
  x,
  y,
  bare,
}: PlacedEdges & { stage: Stage; bare: boolean }) {
  return (
    <g transform={`translate(${x} ${y})`}>
      {level.marks && <Marks marks={level.marks} />}
      {pieces.map((piece) => (
        <Edge key={piece.key} level={level} piece={piece} stage={stage} bare={bare} />
      ))}
    </g>
  );
}
