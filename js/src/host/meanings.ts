/** Gets the names of a graph's axes apart from its structure, so that no picture waits for them. */

import { effect, type ReadonlySignal, signal } from "@preact/signals";
import {
  decodeMeanings,
  each,
  type Graph,
  type GraphValue,
  inSlices,
  type Meaning,
} from "../protocol";
import { asBytes, type Bytes, entry } from "../protocol/packet";
import type { Frame } from "./frames";
import type { Ask } from "./kernel-queries";

type MeaningOf = (value: GraphValue) => Meaning | null;

/** Values keep their identity from step to step, so earlier steps have the latest one's names. */
function createMeanings() {
  const known = signal({ of: new WeakMap<GraphValue, Meaning>() });
  const lastPackets = new WeakMap<Graph, string>();
  return {
    meaningOf: (value: GraphValue) => known.value.of.get(value) ?? null,
    async learn(graph: Graph, packet: Bytes) {
      // Most answers repeat the last one, and need draw nothing again.
      const text = asBytes(packet).join();
      if (lastPackets.get(graph) === text) return;
      lastPackets.set(graph, text);
      const [meanings, { of }] = [await decodeMeanings(packet), known.peek()];
      await inSlices(each(graph.values, (value) => of.set(value, entry(meanings, value.row))));
      known.value = { of };
    },
  };
}

/** One request is under way at most, so a training loop does not come back to a backlog. */
export function kernelMeanings(
  ask: Ask,
  latest: ReadonlySignal<Frame | null>,
  isWanted: (frame: Frame) => boolean,
  unmounted: AbortSignal,
): MeaningOf {
  const { meaningOf, learn } = createMeanings();
  const busy = signal(false);
  let asked: Frame | null = null;
  const stop = effect(() => {
    const frame = latest.value;
    if (busy.value || !frame || frame === asked || !isWanted(frame)) return;
    // Each piece of a large graph's numbers is a frame, and changes no name.
    if (frame.graph === asked?.graph && frame.numbers.progress !== null) return;
    asked = frame;
    busy.value = true;
    const { structure, step } = frame.numbers;
    ask("meanings", { structure, step }, unmounted)
      .then(({ buffers }) => learn(frame.graph, entry(buffers, 0)))
      // The graph has moved on and is asked about next, or the kernel is gone.
      .catch(() => {})
      .finally(() => {
        busy.value = false;
      });
  });
  unmounted.addEventListener("abort", stop);
  return meaningOf;
}

export function pageMeanings(
  packets: ReadonlyMap<string, Bytes>,
  shown: ReadonlySignal<Frame | null>,
): MeaningOf {
  const { meaningOf, learn } = createMeanings();
  effect(() => {
    const frame = shown.value;
    const packet = frame && packets.get(frame.numbers.structure);
    if (packet) void learn(frame.graph, packet);
  });
  return meaningOf;
}
