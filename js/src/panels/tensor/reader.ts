/**
 * Fetches and remembers the parts of one tensor that are on show.
 *
 * Elements are looked up by their index in the tensor, and a reader serves one set of numbers for
 * life. So a late reply adds to what is known, and can never stand in for a newer one.
 */

import { signal } from "@preact/signals";
import type { Host } from "../../host/host";
import type { NdArray, Profile, Ranking, Summary, TensorAddress, Window } from "../../protocol";
import type { Element } from "../../text/digits";
import { LabelReader } from "./labels";
import { covers, elementIn, type Patch, previewPatch } from "./patch";
import type { Index } from "./slice";

/** Each part of the viewer has one request under way at most, and only its latest one waiting. */
export type Lane = "picture" | "grid" | "element";

const PATCHES_PER_LANE = 4;
const PATIENCE_MS = 500;

type Source = Pick<Host, "window" | "pooled" | "largest" | "profile" | "labels">;

/** Hosts that owe an answer. While a loop trains, each new step's reader knows it at once. */
const slowHosts = new WeakSet<Source>();

/** The answers to one kind of question, of which one is under way at most and the latest waits. */
class Answers<T> {
  readonly #known = signal<readonly (readonly [question: string, answer: T])[]>([]);
  #waiting: { question: string; ask: () => Promise<T | null> } | null = null;
  #isBusy = false;

  to(question: string): T | null {
    return this.#known.value.find(([known]) => known === question)?.[1] ?? null;
  }

  async want(question: string, ask: () => Promise<T | null>): Promise<void> {
    this.#waiting = { question, ask };
    if (this.#isBusy) return;
    this.#isBusy = true;
    for (let next = this.#take(); next; next = this.#take()) {
      const answer = this.to(next.question) ?? (await next.ask());
      const others = this.#known.peek().filter(([known]) => known !== next.question);
      if (answer)
        this.#known.value = [[next.question, answer], ...others.slice(0, PATCHES_PER_LANE)];
    }
    this.#isBusy = false;
  }

  #take() {
    const next = this.#waiting;
    this.#waiting = null;
    return next;
  }
}

export class TensorReader {
  readonly profile = signal<Profile | null>(null);
  /** Why the numbers cannot be had. */
  readonly problem = signal<string | null>(null);
  /** A request has gone unanswered for long enough to tell the user. */
  readonly waiting = signal(false);
  readonly labels = new LabelReader((query) =>
    this.#ask((abort) => this.#host.labels(this.#address, query, abort)),
  );

  readonly #pooled = new Answers<NdArray>();
  readonly #rankings = new Answers<Ranking>();
  readonly #host: Source;
  readonly #address: TensorAddress;
  readonly #patches = signal<readonly (Patch & { lane?: Lane })[]>([]);
  readonly #wanted = new Map<Lane, Window>();
  readonly #busy = new Set<Lane>();
  readonly #requests = new Set<AbortController>();
  #closed = false;
  #overdue = 0;
  #profileAsked = false;

  constructor(host: Source, address: TensorAddress, preview: Summary["preview"]) {
    this.#host = host;
    this.#address = address;
    if (preview) this.#patches.value = [previewPatch(preview)];
  }

  element(index: Index): Element | null {
    for (const patch of this.#patches.value) {
      const element = elementIn(patch, index);
      if (element) return element;
    }
    return null;
  }

  patchFor(window: Window): Patch | null {
    return this.#patches.value.find((patch) => covers(patch, window)) ?? null;
  }

  want(lane: Lane, window: Window): void {
    this.#wanted.set(lane, window);
    if (!this.#busy.has(lane)) void this.#serve(lane);
  }

  pooled(window: Window, blocks: readonly number[]): NdArray | null {
    return this.#pooled.to(`${window} ${blocks}`);
  }

  wantPooled(window: Window, blocks: readonly number[]): void {
    void this.#pooled.want(`${window} ${blocks}`, () =>
      this.#await((abort) => this.#host.pooled(this.#address, window, blocks, abort)),
    );
  }

  ranking(window: Window): Ranking | null {
    return this.#rankings.to(`${window}`);
  }

  wantRanking(window: Window): void {
    void this.#rankings.want(`${window}`, () =>
      this.#await((abort) => this.#host.largest(this.#address, window, abort)),
    );
  }

  wantProfile(): void {
    if (this.#profileAsked || this.#closed) return;
    this.#profileAsked = true;
    this.#ask((abort) => this.#host.profile(this.#address, abort)).then(
      (profile) => {
        this.profile.value = profile;
      },
      // The windows fail for the same reasons, and report them.
      () => {},
    );
  }

  /** A window that is not remembered. */
  read(window: Window): Promise<NdArray> {
    return this.#ask((abort) => this.#host.window(this.#address, window, abort));
  }

  close(): void {
    this.#closed = true;
    for (const request of this.#requests) request.abort();
  }

  async #ask<T>(send: (abort: AbortSignal) => Promise<T>): Promise<T> {
    if (this.#closed) throw new Error("These numbers are no longer on show.");
    const request = new AbortController();
    this.#requests.add(request);
    try {
      return await send(request.signal);
    } finally {
      this.#requests.delete(request);
    }
  }

  async #serve(lane: Lane): Promise<void> {
    this.#busy.add(lane);
    for (let window = this.#next(lane); window; window = this.#next(lane)) {
      const array = await this.#await((abort) => this.#host.window(this.#address, window, abort));
      if (array) this.#keep({ window, array, lane }, null);
    }
    this.#busy.delete(lane);
  }

  #next(lane: Lane): Window | null {
    const window = this.#wanted.get(lane);
    this.#wanted.delete(lane);
    if (!window || this.#closed) return null;
    // Another lane's patch may be evicted while this lane still shows it, so each keeps its own.
    const held = this.#patches.peek().find((patch) => covers(patch, window));
    if (held?.lane) this.#keep({ ...held, lane }, held.lane === lane ? held : null);
    return held ? null : window;
  }

  /** Tells the user of a long wait, and of a failure, for which it gives null. */
  async #await<T>(send: (abort: AbortSignal) => Promise<T>): Promise<T | null> {
    if (this.#closed) return null;
    let late = false;
    const markLate = () => {
      late = true;
      slowHosts.add(this.#host);
      this.waiting.value = ++this.#overdue > 0;
    };
    if (slowHosts.has(this.#host)) markLate();
    const timer = late ? undefined : setTimeout(markLate, PATIENCE_MS);
    try {
      const answer = await this.#ask(send);
      this.problem.value = null;
      return answer;
    } catch (error) {
      if (!this.#closed) {
        this.problem.value = error instanceof Error ? error.message : String(error);
      }
      return null;
    } finally {
      clearTimeout(timer);
      if (!this.#closed) slowHosts.delete(this.#host);
      if (late) this.waiting.value = --this.#overdue > 0;
    }
  }

  #keep(newest: Patch & { lane: Lane }, replaced: Patch | null): void {
    let room = PATCHES_PER_LANE - 1;
    const others = this.#patches
      .peek()
      .filter((patch) => patch !== replaced && (patch.lane !== newest.lane || room-- > 0));
    this.#patches.value = [newest, ...others];
  }
}
