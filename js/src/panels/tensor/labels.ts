/** Fetches and remembers the labels that are on show. A vocabulary stays with the kernel. */

import { signal } from "@preact/signals";
import { cached } from "../../graph/collections";
import { type LabelQuery, MAX_LABELS, type Meaning, sampleAxis } from "../../protocol";
import { type Element, scalarOf } from "../../text/digits";
import type { Index } from "./slice";

type Table = Omit<LabelQuery, "positions"> & { texts: Map<number, string>; wanted: Set<number> };

export class LabelReader {
  readonly #ask: (query: LabelQuery) => Promise<string[]>;
  readonly #tables = new Map<string, Table>();
  readonly #arrivals = signal(0);
  #isBusy = false;

  constructor(ask: (query: LabelQuery) => Promise<string[]>) {
    this.#ask = ask;
  }

  /** Empty until it has come, when the component that asked is drawn again. */
  text(axis: number | null, sample: number | null, position: number): string {
    void this.#arrivals.value;
    const create = (): Table => ({ axis, sample, texts: new Map(), wanted: new Set() });
    const { texts, wanted } = cached(this.#tables, `${axis} ${sample}`, create);
    if (!texts.has(position)) {
      wanted.add(position);
      if (!this.#isBusy) queueMicrotask(() => this.#serve());
      this.#isBusy = true;
    }
    return texts.get(position) ?? "";
  }

  async #serve(): Promise<void> {
    const next = () => [...this.#tables.values()].find(({ wanted }) => wanted.size > 0);
    for (let table = next(); table; table = next()) {
      const { axis, sample, texts, wanted } = table;
      const positions = [...wanted].slice(-MAX_LABELS);
      wanted.clear();
      for (const position of positions) texts.set(position, "");
      // The numbers fail for the same reasons, and report them.
      const answer = await this.#ask({ axis, sample, positions }).catch(() => []);
      for (const [at, position] of positions.entries()) texts.set(position, answer[at] ?? "");
      this.#arrivals.value++;
    }
    this.#isBusy = false;
  }
}

/** The words for one tensor. Each is empty where there is none. */
export interface Words extends Meaning {
  nameOf(axis: number): string;
  /** The label of an element on one axis. On the `spread` axes it must hold for all positions. */
  label(axis: number, index: Index, spread?: readonly number[]): string;
  token(element: Element): string;
}

export function wordsOf(meaning: Meaning, labels: LabelReader): Words {
  const samples = sampleAxis(meaning);
  return {
    ...meaning,
    nameOf(axis) {
      const name = meaning.names[axis];
      if (!name) return `axis ${axis}`;
      return meaning.names.filter((other) => other === name).length > 1
        ? `${name} (axis ${axis})`
        : name;
    },
    label(axis, index, spread = []) {
      if (!meaning.labelled[axis]) return "";
      const isChosen = samples !== null && samples !== axis && !spread.includes(samples);
      return visible(labels.text(axis, isChosen ? (index[samples] ?? 0) : null, index[axis] ?? 0));
    },
    token(element) {
      const id = scalarOf(element);
      const isId = meaning.holdsTokens && Number.isSafeInteger(id);
      return isId ? visible(labels.text(null, null, id)) : "";
    },
  };
}

/** A line break or a lone space is a token too. */
export function visible(label: string): string {
  const marked = label.replaceAll("\n", "↵").replaceAll("\r", "␍").replaceAll("\t", "⇥");
  return marked.trim() ? marked : "␣".repeat(marked.length);
}
