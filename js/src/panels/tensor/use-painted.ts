import { useEffect, useMemo, useRef } from "preact/hooks";
import type { Store } from "../../state/store";
import { colorScale } from "./colors";
import type { Painted } from "./heatmap";
import { type Picture, scalarsOf } from "./picture";
import type { TensorReader } from "./reader";

/** While a slider moves or new numbers come, the last picture stays up briefly, marked as stale. */
export function usePainted(
  store: Store,
  reader: TensorReader,
  picture: Picture | null,
  subject: string,
) {
  useEffect(() => {
    if (!picture) return;
    reader.want("picture", picture.window);
    reader.wantProfile();
  }, [reader, picture]);

  const array = picture && reader.patchFor(picture.window)?.array;
  const scalars = useMemo(() => {
    const patch = picture && reader.patchFor(picture.window);
    return patch && picture.tiles.map(({ plane }) => scalarsOf(plane, patch));
  }, [reader, picture, Boolean(array)]);
  const [profile, theme] = [reader.profile.value, store.theme.value];
  const fresh = useMemo(
    () => picture && scalars && { picture, scalars, scale: colorScale(scalars, profile, theme) },
    [picture, scalars, profile, theme],
  );

  const last = useRef<{ painted: Painted; subject: string } | null>(null);
  if (fresh) last.current = { painted: fresh, subject };
  const lingers =
    last.current?.subject === subject &&
    last.current.painted.picture.tiles.length === picture?.tiles.length &&
    !reader.waiting.value;
  const painted = fresh ?? (lingers ? (last.current?.painted ?? null) : null);
  return { painted, stale: painted !== null && !fresh };
}
