/** Questions about the tensors that an exported page carries. The mirror of view/page_tensors.py. */

import type { Profile, TensorAddress, TensorQueries } from "../protocol";
import { readArray, readWindow } from "../protocol/arrays";
import { type Bytes, unpack } from "../protocol/packet";
import { pool, rank } from "../protocol/slices";

interface Embedded {
  dtype: string;
  shape: number[];
  start: number;
  profile: Profile;
  /** Numbers of tables: for each axis one for all samples or one for each, and one for its ids. */
  labels: { axes: (number[] | null)[]; tokens: number | null };
}

interface Texts {
  tables: [position: number, text: string][][];
  /** Why a tensor could not be worked out. */
  problems: Record<string, string>;
}

/** `packets` is called on the first question, so that the picture does not wait for it. */
export function pageQueries(
  packets: () => readonly [tensors: Bytes, texts: Bytes],
  step: () => number | null,
): TensorQueries {
  function load() {
    const [tensors, texts] = packets();
    return Promise.all([unpack<Record<string, Embedded>>(tensors), unpack<Texts>(texts)]);
  }
  let loaded: ReturnType<typeof load> | undefined;

  async function find({ row, part, side }: TensorAddress, abort: AbortSignal) {
    const key = `${step() ?? ""}/${side ?? "b"}/${row}/${part}`;
    loaded ??= load();
    const [{ header, body }, { header: texts }] = await loaded;
    abort.throwIfAborted();
    const found = header[key];
    if (found) return { ...found, bytes: body.subarray(found.start), tables: texts.tables };
    const lack =
      part === "attention"
        ? "This page had no room for these maps."
        : "This page holds only a preview of these numbers.";
    throw new Error(texts.problems[key] ?? lack);
  }

  return {
    async window(address, window, abort) {
      const { dtype, shape, bytes } = await find(address, abort);
      return readWindow(dtype, shape, bytes, window);
    },
    async pooled(address, window, blocks, abort) {
      const { dtype, shape, bytes, profile } = await find(address, abort);
      return pool(readArray(dtype, shape, bytes), window, blocks, profile);
    },
    async largest(address, window, abort) {
      const { dtype, shape, bytes, profile } = await find(address, abort);
      return rank(readArray(dtype, shape, bytes), window, profile);
    },
    profile: async (address, abort) => (await find(address, abort)).profile,
    async outline(address, abort) {
      const { shape, dtype, labels } = await find(address, abort);
      return { shape, dtype, labelled: labels.axes.map(Boolean) };
    },
    async labels(address, { axis, sample, positions }, abort) {
      const { labels, tables } = await find(address, abort);
      const own = axis === null ? [labels.tokens] : (labels.axes[axis] ?? []);
      const table = new Map(tables[own[own.length > 1 ? (sample ?? -1) : 0] ?? -1]);
      return positions.map((position) => table.get(position) ?? "");
    },
  };
}
