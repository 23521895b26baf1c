/** What a heatmap's colours mean, and whether its cells pool elements. */

import type { ComponentChildren } from "preact";
import type { Theme } from "../../state/store";
import { roundedFloat } from "../../text/digits";
import { grouped } from "../../text/quantities";
import { Badge } from "../parts/controls";
import { type ColorScale, SPECIAL_COLORS, type Special } from "./colors";
import type { Painted } from "./paint";
import { isPooled, type Picture } from "./picture";

const SPECIAL_NAMES: Record<Special, string> = { nan: "NaN", inf: "Inf", mask: "mask" };

export function endTexts({ low, high, clipsLow, clipsHigh }: ColorScale): [string, string] {
  // The ends of a narrow range differ only in later digits.
  const lost = Math.log10(Math.max(Math.abs(low), Math.abs(high)) / (high - low));
  const digits = 3 + (Number.isFinite(lost) ? Math.max(0, Math.floor(lost)) : 0);
  const text = (end: number) => (end === 0 ? "0" : roundedFloat(end, digits));
  return [`${clipsLow ? "≤ " : ""}${text(low)}`, `${clipsHigh ? "≥ " : ""}${text(high)}`];
}

export function ColorKey(props: { painted: Painted; theme: Theme; children?: ComponentChildren }) {
  const { picture, tiles, hasOwnScales } = props.painted;
  const specials = new Set(tiles.flatMap(({ scale }) => [...scale.specials]));
  const scale = hasOwnScales ? undefined : tiles[0]?.scale;
  return (
    <div class="gw-color-key">
      {scale && scale.high > scale.low && <Ramp scale={scale} />}
      {[...specials]
        .sort()
        .reverse()
        .map((special) => (
          <span key={special}>
            <i style={{ background: SPECIAL_COLORS[props.theme][special] }} />
            {SPECIAL_NAMES[special]}
          </span>
        ))}
      {isPooled(picture) && <Pooling picture={picture} />}
      {props.children}
    </div>
  );
}

function Ramp({ scale }: { scale: ColorScale }) {
  const [low, high] = endTexts(scale);
  const isClipped = scale.clipsLow || scale.clipsHigh;
  return (
    <span title={isClipped ? "The few elements beyond this range get its end colours" : undefined}>
      {low}
      <i class="gw-ramp" style={{ background: `linear-gradient(90deg, ${scale.stops.join()})` }} />
      {high}
    </span>
  );
}

function Pooling({ picture: { blocks, colorAxis } }: { picture: Picture }) {
  const size = blocks.filter((block) => block > 1).map(grouped);
  return (
    <Badge title="There are more elements than pixels. A NaN or Inf always shows. Drag to zoom in.">
      pooled: {colorAxis === undefined ? "extreme" : "mid-range"} of {size.join(" × ")}
    </Badge>
  );
}
