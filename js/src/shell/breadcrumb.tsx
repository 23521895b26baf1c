/** Where the selection is, or else where the middle of the view is. */

import { useComputed } from "@preact/signals";
import { centreOf, overlaps } from "../canvas/camera/geometry";
import type { Stage } from "../canvas/stage";
import { ancestors, type Item } from "../graph";
import { itemOf, targetOf } from "../state/emphasis";
import { Icon } from "../theme/icon";

function placeOf({ store, picture, parts, visible }: Stage): Item | null {
  const [tree, selection] = [picture.value?.scene.tree, store.selection.value];
  const selected = tree && selection && itemOf(tree, targetOf(selection));
  if (selected) return selected;
  const middle = { ...centreOf(visible.value), width: 0, height: 0 };
  const isAround = (frame: typeof middle) =>
    overlaps(frame, middle) &&
    (frame.height > visible.value.height / 2 || frame.width > visible.value.width / 2);
  return parts.value?.frames.findLast(isAround)?.box.item ?? null;
}

export function Breadcrumb({ stage }: { stage: Stage }) {
  const { store } = stage;
  const place = useComputed(() => placeOf(stage)).value;
  const trail = place ? [...ancestors(place), ...(place.kind === "group" ? [place] : [])] : [];
  const shown = trail.slice(store.narrow.value ? -2 : -5);
  const name = store.graph.value?.name || "Graph";
  return (
    <nav class="gw-breadcrumb" aria-label="Breadcrumb">
      <button type="button" class="gw-crumb" title={`Fit ${name}`} onClick={stage.fit}>
        {name}
      </button>
      {shown.length < trail.length && [<Icon key="" name="right" size={12} />, "…"]}
      {shown.map((group) => [
        <Icon key={`before ${group.key}`} name="right" size={12} />,
        <button
          key={group.key}
          type="button"
          class="gw-crumb"
          title={group.cluster?.path ?? group.label}
          aria-current={group === trail.at(-1) ? "location" : undefined}
          onClick={() => (group.cluster ? store.focus(group.cluster) : store.reveal(group))}
        >
          {group.label}
        </button>,
      ])}
    </nav>
  );
}
