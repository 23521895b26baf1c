/** Buttons that move the viewer: to a notable element, or to another page of tiles. */

import type { Profile } from "../../protocol";
import { Icon } from "../../theme/icon";
import { grouped } from "../text/quantities";
import { bracketed } from "./index-text";
import { TILES_PER_PAGE } from "./picture";
import type { Index } from "./slice";

const PLACE_NAMES = { nan: "First NaN", inf: "First Inf", min: "Min", max: "Max" } as const;

export function Jumps({
  places,
  onJump,
}: {
  places: Profile["places"];
  onJump: (index: Index) => void;
}) {
  return (
    <>
      {Object.keys(places).length > 0 && <span class="gw-muted">Go to</span>}
      {(["nan", "inf", "min", "max"] as const).map((place) => {
        const index = places[place];
        return (
          index && (
            <button
              key={place}
              type="button"
              class="gw-button"
              data-place={place}
              title={bracketed(index)}
              onClick={() => onJump(index)}
            >
              {PLACE_NAMES[place]}
            </button>
          )
        );
      })}
    </>
  );
}

export function Pager({
  page,
  count,
  onTurn,
}: {
  page: number;
  count: number;
  onTurn: (to: number) => void;
}) {
  if (count <= TILES_PER_PAGE) return null;
  const end = Math.min(count, (page + 1) * TILES_PER_PAGE);
  const button = (label: string, icon: "left" | "right", to: number, disabled: boolean) => (
    <button
      type="button"
      class="gw-button"
      aria-label={label}
      aria-disabled={disabled}
      onClick={() => disabled || onTurn(to)}
    >
      <Icon name={icon} size={14} />
    </button>
  );
  return (
    <div class="gw-control-row gw-pager">
      {button("Previous tiles", "left", page - 1, page === 0)}
      <span class="gw-muted">
        {grouped(page * TILES_PER_PAGE + 1)}–{grouped(end)} of {grouped(count)}
      </span>
      {button("Next tiles", "right", page + 1, end === count)}
    </div>
  );
}
