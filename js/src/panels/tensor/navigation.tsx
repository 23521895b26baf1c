/** Buttons that move the viewer: to a notable element, or to another page of tiles. */

import { useRef, useState } from "preact/hooks";
import { isMasked, type Profile, type Window } from "../../protocol";
import { grouped } from "../../text/quantities";
import { Icon } from "../../theme/icon";
import { type End, findExtreme } from "./extremes";
import { bracketed } from "./index-text";
import { TILES_PER_PAGE } from "./picture";
import type { TensorReader } from "./reader";
import type { Index } from "./slice";

const FLAW_NAMES = { nan: "First NaN", inf: "First Inf" } as const;
const END_NAMES = { min: "Min", max: "Max" } as const;
const ENDS = ["min", "max"] as const;

export function Jumps(props: {
  reader: TensorReader;
  profile: Profile;
  /** The slice on show, unless that is the whole tensor. */
  window: Window | null;
  onJump: (index: Index) => void;
}) {
  const { reader, profile, window, onJump } = props;
  const [search, setSearch] = useState<{ window: Window; status: string } | null>(null);
  // The slice may move while its elements are on their way.
  const latest = useRef(props);
  latest.current = props;

  async function findInSlice(within: Window, end: End) {
    const isCurrent = () => latest.current.window === within && latest.current.reader === reader;
    const counts = (scalar: number) => Number.isFinite(scalar) && !isMasked(scalar, profile);
    const read = (piece: Window) => (isCurrent() ? reader.read(piece) : Promise.reject());
    setSearch({ window: within, status: "Searching…" });
    try {
      const index = await findExtreme(within, end, read, counts);
      setSearch(index ? null : { window: within, status: "All are NaN, Inf or masked." });
      if (index && isCurrent()) latest.current.onJump(index);
    } catch (error) {
      setSearch(isCurrent() ? { window: within, status: (error as Error).message } : null);
    }
  }

  const button = (place: string, text: string, title: string, onClick: () => void) => (
    <button
      key={text}
      type="button"
      class="gw-button"
      data-place={place}
      title={title}
      onClick={onClick}
    >
      {text}
    </button>
  );
  const inAll = (place: keyof Profile["places"], text: string) => {
    const index = profile.places[place];
    return index && button(place, text, bracketed(index), () => onJump(index));
  };
  if (Object.keys(profile.places).length === 0) return null;
  return (
    <>
      {window && (
        <span class="gw-jump-group">
          <span class="gw-muted">In this slice</span>
          {ENDS.map((end) =>
            button(`slice-${end}`, END_NAMES[end], "Of its finite, unmasked elements", () =>
              findInSlice(window, end),
            ),
          )}
          <span class="gw-muted" role="status">
            {search?.window === window && search.status}
          </span>
        </span>
      )}
      <span class="gw-jump-group">
        <span class="gw-muted">In the whole tensor</span>
        {(["nan", "inf"] as const).map((place) => inAll(place, FLAW_NAMES[place]))}
        {ENDS.map((end) => inAll(end, `${END_NAMES[end]}${window ? " of all" : ""}`))}
      </span>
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
