import { useEffect, useMemo, useRef } from "preact/hooks";
import type { NdArray } from "../../protocol";
import { type Ends, type Painted, paint, type Style } from "./paint";
import type { Patch } from "./patch";
import { isPooled, type Picture, scalarsOf } from "./picture";
import type { TensorReader } from "./reader";

/** While a slider moves or new numbers come, the last picture stays up briefly, marked as stale. */
export function usePainted(
  reader: TensorReader,
  picture: Picture | null,
  subject: string,
  style: Style,
) {
  useEffect(() => {
    if (!picture) return;
    if (isPooled(picture)) reader.wantPooled(picture.window, picture.blocks);
    else reader.want("picture", picture.window);
    reader.wantProfile();
  }, [reader, picture]);

  const patches = picture && patchesOf(reader, picture);
  const ends = useMemo(() => {
    if (!picture || !patches) return null;
    return picture.tiles.map(({ plane }): Ends => {
      const [lows = [], highs = lows] = patches.map((patch) =>
        scalarsOf(plane, patch, picture.colorAxis),
      );
      return [lows, highs];
    });
  }, [reader, picture, Boolean(patches)]);
  const profile = reader.profile.value;
  const fresh = useMemo(
    () => picture && ends && paint(picture, ends, profile, style),
    [picture, ends, profile, ...Object.values(style)],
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

/** The elements themselves, or the least and the largest of each cell. */
function patchesOf(reader: TensorReader, picture: Picture): Patch[] | null {
  if (!isPooled(picture)) {
    const patch = reader.patchFor(picture.window);
    return patch && [patch];
  }
  const ends = reader.pooled(picture.window, picture.blocks);
  return ends && [0, 1].map((end) => ({ window: picture.cells, array: half(ends, end) }));
}

function half({ dtype, shape, data }: NdArray, which: number): NdArray {
  const count = data.length / 2;
  return { dtype, shape: shape.slice(1), data: data.subarray(which * count, (which + 1) * count) };
}
