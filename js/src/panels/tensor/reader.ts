/**
 * Fetches and remembers the parts of one tensor that are on show.
 *
 * Elements are looked up by their index in the tensor, and a reader serves one set of numbers for
 * life. So a late reply adds to what is known, and can never stand in for a newer one.
 */

import { batch, signal } from "@preact/signals";
import type { Host } from "../../host/host";
import type { Profile, Summary, TensorAddress, Window } from "../../protocol";
import type { Element } from "../text/digits";
import { covers, elementIn, type Patch, previewPatch } from "./patch";
import type { Index } from "./slice";

/** Each part of the viewer has one request under way at most, and only its latest one waiting. */
export type Lane = "picture" | "grid" | "element";

const PATCHES_PER_LANE = 4;
const PATIENCE_MS = 500;

export class TensorReader {
  readonly profile = signal<Profile | null>(null);
  /** Why the numbers cannot be had. */
  readonly problem = signal<string | null>(null);
  /** A request has gone unanswered for long enough to tell the user. */
  readonly waiting = signal(false);

  readonly #host: Pick<Host, "window" | "profile">;
  readonly #address: TensorAddress;
  readonly #patches = signal<readonly (Patch & { lane?: Lane })[]>([]);
  readonly #wanted = new Map<Lane, Window>();
  readonly #busy = new Set<Lane>();
  readonly #closing = new AbortController();
  #overdue = 0;
  #profileAsked = false;

  constructor(
    host: Pick<Host, "window" | "profile">,
    address: TensorAddress,
    preview: Summary["preview"],
  ) {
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

  wantProfile(): void {
    if (this.#profileAsked) return;
    this.#profileAsked = true;
    this.#host.profile(this.#address, this.#closing.signal).then(
      (profile) => {
        this.profile.value = profile;
      },
      // The windows fail for the same reasons, and report them.
      () => {},
    );
  }

  close(): void {
    this.#closing.abort();
  }

  async #serve(lane: Lane): Promise<void> {
    this.#busy.add(lane);
    for (let window = this.#next(lane); window; window = this.#next(lane)) {
      await this.#fetch(lane, window);
    }
    this.#busy.delete(lane);
  }

  #next(lane: Lane): Window | null {
    const window = this.#wanted.get(lane);
    this.#wanted.delete(lane);
    if (!window || this.#closing.signal.aborted) return null;
    // Another lane's patch may be evicted while this lane still shows it, so each keeps its own.
    const held = this.#patches.peek().find((patch) => covers(patch, window));
    if (held?.lane) this.#keep({ ...held, lane }, held.lane === lane ? held : null);
    return held ? null : window;
  }

  async #fetch(lane: Lane, window: Window): Promise<void> {
    let late = false;
    const timer = setTimeout(() => {
      late = true;
      this.waiting.value = ++this.#overdue > 0;
    }, PATIENCE_MS);
    try {
      const array = await this.#host.window(this.#address, window, this.#closing.signal);
      batch(() => {
        this.#keep({ window, array, lane }, null);
        this.problem.value = null;
      });
    } catch (error) {
      if (!this.#closing.signal.aborted) {
        this.problem.value = error instanceof Error ? error.message : String(error);
      }
    } finally {
      clearTimeout(timer);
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
