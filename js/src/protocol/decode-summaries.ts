/** The mirror of graphwidget/view/wire/summaries.py. Records are decoded when asked for. */

import { byteLength, readArray } from "./arrays";
import { entry } from "./packet";
import { ITEMS_IN_STEP, inSlices, type Steps } from "./steps";
import type { Keeping, Part, Stats, Summary, TensorState } from "./summary";

export interface SummariesHeader {
  count: number;
  layouts: [dtype: string, shape: number[]][];
  texts: Record<number, string>;
  exactRanges: Record<number, [string, string]>;
  /** Set while most records are still to come. A digit for each slot, as in `AWAITED`. */
  presence?: string;
}

const STATES: TensorState[] = ["kept", "live", "changed", "dropped", "text"];
const [GAP, STATE, PENDING, STORAGE, LAYOUT, ADDRESS, MIN, NAN, FIELDS] = [
  0, 1, 2, 3, 4, 5, 6, 11, 14,
];

const DROPPED = "2";
const AWAITED: Record<string, Keeping | undefined> = {
  1: { state: "kept", storage: null },
  [DROPPED]: { state: "dropped", storage: null },
};

const slotOf = (row: number, part: Part) => row * 2 + (part === "grad" ? 1 : 0);

export class Summaries {
  hasNaN = false;
  hasInf = false;
  readonly dropped = { value: 0, grad: 0 };
  readonly #header: SummariesHeader;
  readonly #body: Uint8Array;
  readonly #table: Float64Array;
  readonly #recordOfSlot: Int32Array;
  readonly #previewStarts: Float64Array;

  private constructor(header: SummariesHeader, body: Uint8Array, rows: number) {
    this.#header = header;
    this.#body = body;
    this.#table = new Float64Array(body.buffer, body.byteOffset, header.count * FIELDS);
    this.#recordOfSlot = new Int32Array(rows * 2).fill(-1);
    this.#previewStarts = new Float64Array(header.count);
  }

  static async read(header: SummariesHeader, body: Uint8Array, rows: number): Promise<Summaries> {
    const summaries = new Summaries(header, body, rows);
    await inSlices(summaries.#index());
    return summaries;
  }

  *#index(): Steps<void> {
    const { layouts, count, presence } = this.#header;
    const previewBytes = layouts.map(([dtype, shape]) => byteLength(dtype, shape));
    const noteDropped = (slot: number) => this.dropped[slot % 2 ? "grad" : "value"]++;
    let slot = 0;
    let start = this.#table.byteLength;
    for (let record = 0; record < count; record++) {
      if (record % ITEMS_IN_STEP === 0) yield;
      slot += this.#field(record, GAP);
      this.#recordOfSlot[slot] = record;
      this.#previewStarts[record] = start;
      this.hasNaN ||= this.#field(record, NAN) > 0;
      this.hasInf ||= this.#field(record, NAN + 1) > 0;
      if (STATES[this.#field(record, STATE)] === "dropped") noteDropped(slot);
      start += previewBytes[this.#field(record, LAYOUT)] ?? 0;
    }
    for (let at = -1; presence; ) {
      at = presence.indexOf(DROPPED, at + 1);
      if (at < 0) break;
      if (this.#recordOfSlot[at] === -1) noteDropped(at);
    }
  }

  /** None while some are missing: a colour or a sum from the others would pass for the whole. */
  stats(row: number, part: Part): Stats | null {
    return this.#header.presence ? null : this.#stats(slotOf(row, part));
  }

  #awaited(slot: number): Keeping | null {
    return AWAITED[this.#header.presence?.[slot] ?? 0] ?? null;
  }

  #stats(slot: number): Stats | null {
    const record = this.#recordOfSlot[slot] ?? -1;
    if (record < 0 || Number.isNaN(this.#field(record, NAN))) return null;
    const moment = (offset: number) => {
      const number = this.#field(record, MIN + offset);
      return Number.isNaN(number) ? null : number;
    };
    return {
      min: moment(0),
      max: moment(1),
      mean: moment(2),
      std: moment(3),
      norm: moment(4),
      nan: this.#field(record, NAN),
      inf: this.#field(record, NAN + 1),
      zeros: this.#field(record, NAN + 2),
      exactRange: this.#header.exactRanges[slot] ?? null,
    };
  }

  keeping(row: number, part: Part): Keeping | null {
    const slot = slotOf(row, part);
    const record = this.#recordOfSlot[slot] ?? -1;
    return record < 0 ? this.#awaited(slot) : this.#keeping(record);
  }

  summary(row: number, part: Part): Summary | null {
    const slot = slotOf(row, part);
    const record = this.#recordOfSlot[slot] ?? -1;
    if (record < 0) {
      const keeping = this.#awaited(slot);
      const blank = { stats: null, preview: null, text: null, address: null };
      return keeping && { ...keeping, ...blank, pending: true };
    }
    const layout = this.#header.layouts[this.#field(record, LAYOUT)];
    const bytes = this.#body.subarray(entry(this.#previewStarts, record));
    const address = this.#field(record, ADDRESS);
    return {
      ...this.#keeping(record),
      pending: this.#field(record, PENDING) === 1,
      stats: this.#stats(slot),
      preview: layout ? readArray(layout[0], layout[1], bytes) : null,
      text: this.#header.texts[slot] ?? null,
      address: address < 0 ? null : `0x${address.toString(16)}`,
    };
  }

  #keeping(record: number): Keeping {
    const storage = this.#field(record, STORAGE);
    return {
      state: entry(STATES, this.#field(record, STATE)),
      storage: storage < 0 ? null : storage,
    };
  }

  #field(record: number, field: number): number {
    return entry(this.#table, record * FIELDS + field);
  }
}
