/** What a heatmap's colours mean, and whether it leaves elements out. */

import type { Theme } from "../../state/store";
import { roundedFloat } from "../../text/digits";
import { grouped } from "../../text/quantities";
import { Badge } from "../parts/controls";
import { DIVERGING, SPECIAL_COLORS, type Special } from "./colors";
import type { Painted } from "./heatmap";

const SPECIAL_NAMES: Record<Special, string> = { nan: "NaN", inf: "Inf", mask: "mask" };

export function ColorKey({ painted, theme }: { painted: Painted; theme: Theme }) {
  const { limit, clipped, hasNegatives, specials } = painted.scale;
  const ramp = DIVERGING[theme];
  const stops = hasNegatives ? ramp : ramp.slice(Math.floor(ramp.length / 2));
  return (
    <div class="gw-color-key">
      {limit > 0 && (
        <span
          title={clipped ? "The few elements beyond this range get its end colours" : undefined}
        >
          {hasNegatives ? `${clipped ? "≤ " : ""}${roundedFloat(-limit, 3)}` : "0"}
          <i class="gw-ramp" style={{ background: `linear-gradient(90deg, ${stops.join()})` }} />
          {`${clipped ? "≥ " : ""}${roundedFloat(limit, 3)}`}
        </span>
      )}
      {[...specials]
        .sort()
        .reverse()
        .map((special) => (
          <span key={special}>
            <i style={{ background: SPECIAL_COLORS[theme][special] }} />
            {SPECIAL_NAMES[special]}
          </span>
        ))}
      <Sampling painted={painted} />
    </div>
  );
}

function Sampling({ painted: { picture } }: { painted: Painted }) {
  const [rows, columns] = picture.every;
  if (rows === 1 && columns === 1) return null;
  const across = picture.tiles[0]?.plane.wrapped ? "elements" : "columns";
  const parts = [
    rows > 1 && `1 in ${grouped(rows)} rows`,
    columns > 1 && `1 in ${grouped(columns)} ${across}`,
  ];
  return (
    <Badge title="There are more elements than pixels. Zoom in to see them all.">
      sampled: {parts.filter(Boolean).join(", ")}
    </Badge>
  );
}
