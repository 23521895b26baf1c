/** Decodes the packets of the latest state and of the history, and says which one is shown. */

import { batch, computed, type ReadonlySignal, signal } from "@preact/signals";
import { type Graph, inSlices, type Settings, type Steps } from "../protocol";
import { type DecodedNumbers, decodeNumbers } from "../protocol/decode-numbers";
import { decodeStructure } from "../protocol/decode-structure";
import { type Bytes, unpack } from "../protocol/packet";

type Colors = Settings["_custom_colors"];

export interface Frame {
  graph: Graph;
  numbers: DecodedNumbers;
}

export interface FramePackets {
  /** The latest numbers. */
  numbers: Bytes;
  /** The keys of the kept steps' numbers, oldest first. */
  steps: readonly string[];
  /** Structures, steps and their colours by key. */
  packets: ReadonlyMap<string, Bytes>;
}

/** Work on a new graph that must not hold the page up once the graph is shown. */
export type Prepare = (graph: Graph) => Steps<void>;

export class Frames {
  readonly failure = signal<string | null>(null);
  readonly latest = signal<Frame | null>(null);
  readonly history = signal<readonly (Frame & { step: number })[]>([]);
  readonly shown: ReadonlySignal<Frame | null>;
  #graphs = new Map<string, Graph>();
  #decoded = new Map<string | Bytes, Frame & { step: number }>();
  /** The user's own colouring of each step, with the key of its packet. */
  #colors = signal(new Map<number, { key: string; colors: Colors }>());
  #waiting: FramePackets | null = null;
  #running = false;

  readonly #prepare: Prepare;

  constructor(step: ReadonlySignal<number | null>, prepare: Prepare) {
    this.#prepare = prepare;
    this.shown = computed(() => {
      const wanted = step.value;
      // A step that was thinned away gives way to the nearest earlier one.
      const kept = wanted === null ? null : this.history.value.findLast((f) => f.step <= wanted);
      return kept ?? this.latest.value;
    });
  }

  /** In a history each step has colours of its own; `plain` is for a graph without one. */
  colors(plain: ReadonlySignal<Colors>): ReadonlySignal<Colors> {
    return computed(() => {
      const step = this.shown.value?.numbers.step ?? null;
      if (step === null || !plain.value) return plain.value;
      return this.#colors.value.get(step)?.colors ?? {};
    });
  }

  /** Packets that arrive during a decode replace each other, so a slow page never falls behind. */
  async receive(packets: FramePackets): Promise<void> {
    this.#waiting = packets;
    if (this.#running) return;
    this.#running = true;
    while (this.#waiting) {
      const next = this.#waiting;
      this.#waiting = null;
      try {
        await this.#decode(next);
      } catch (error) {
        this.failure.value = `Cannot read the graph: ${(error as Error).message}`;
      }
    }
    this.#running = false;
  }

  async #decode({ numbers, steps, packets }: FramePackets): Promise<void> {
    const graphs = new Map<string, Graph>();
    const decoded = new Map<string | Bytes, Frame & { step: number }>();
    const frameOf = async (key: string | Bytes) => {
      const frame = this.#decoded.get(key) ?? (await this.#read(key, packets, graphs));
      if (frame) {
        graphs.set(frame.numbers.structure, frame.graph);
        decoded.set(key, frame);
      }
      return frame;
    };
    const latest = await frameOf(numbers);
    // Structure and numbers are separate traits: wait for the other half.
    if (!latest) return;
    const history: (Frame & { step: number })[] = [];
    const colors = new Map<number, { key: string; colors: Colors }>();
    const colored = [...packets].filter(([key]) => key.includes("/colors"));
    const colorsOf = new Map(colored.map((entry) => [entry[0].split("/")[0], entry]));
    for (const name of steps) {
      const frame = await frameOf(name);
      if (!frame) continue;
      history.push(frame);
      const [key, packet] = colorsOf.get(name) ?? [];
      if (!key || !packet) continue;
      const known = this.#colors.peek().get(frame.step);
      const read = async () => ({ key, colors: (await unpack<Colors>(packet)).header });
      colors.set(frame.step, known?.key === key ? known : await read());
    }
    this.#graphs = graphs;
    this.#decoded = decoded;
    batch(() => {
      this.failure.value = null;
      this.latest.value = latest;
      this.#colors.value = colors;
      if (history.length || this.history.peek().length) this.history.value = history;
    });
  }

  async #read(key: string | Bytes, packets: FramePackets["packets"], graphs: Map<string, Graph>) {
    const bytes = typeof key === "string" ? packets.get(key) : key;
    if (!bytes) return null;
    const numbers = await decodeNumbers(bytes);
    const structure = packets.get(numbers.structure);
    const graph =
      graphs.get(numbers.structure) ??
      this.#graphs.get(numbers.structure) ??
      (structure && (await decodeStructure(structure)));
    if (graph) await inSlices(this.#prepare(graph));
    return graph ? { graph, numbers, step: numbers.step ?? 0 } : null;
  }
}
