/** One Graphviz for all the views of a page: a queue, a cache, and a fresh start after a crash. */

import type { RenderResult } from "@viz-js/viz";
import { at } from "../../graph/collections";
import { TextCache } from "../text-cache";
import { type Backend, type Job, startBackend } from "./backends";

/** A cancelled job may run on for so long, since a new worker costs about as much. */
const GRACE_MS = 150;

export interface Rendered {
  output: string;
  /** Graphviz can report errors and still succeed, with a label or an edge left out. */
  errors: string[];
}

export class Engine {
  #backend: Promise<Backend> | null = null;
  #queue: Promise<unknown> = Promise.resolve();
  readonly #cache = new TextCache<Rendered>(({ output }) => output.length);

  constructor(private readonly start: () => Promise<Backend>) {}

  /** Starts the engine ahead of the first job. */
  warm(): Promise<Backend> {
    if (!this.#backend) {
      const starting = this.start();
      this.#backend = starting;
      starting.catch(() => {
        if (this.#backend === starting) this.#backend = null;
      });
    }
    return this.#backend;
  }

  async render(job: Job, signal: AbortSignal): Promise<Rendered> {
    const known = this.#cache.get(job.dot);
    if (known) return known;
    const turn = this.#queue.then(() => this.#run(job, signal));
    this.#queue = turn.catch(() => {});
    return turn;
  }

  stop(): void {
    this.#backend?.then((backend) => backend.stop()).catch(() => {});
    this.#backend = null;
  }

  async #run(job: Job, signal: AbortSignal): Promise<Rendered> {
    signal.throwIfAborted();
    const known = this.#cache.get(job.dot);
    if (known) return known;
    const backend = await this.warm();
    signal.throwIfAborted();
    let result: RenderResult;
    try {
      result = await unlessAbandoned(backend.render(job), signal);
    } catch (error) {
      this.stop();
      signal.throwIfAborted();
      throw new Error(`Graphviz crashed: ${error instanceof Error ? error.message : error}`);
    }
    const errors = result.errors.filter(({ level }) => level === "error").map((e) => e.message);
    if (result.status !== "success") throw new Error(`Graphviz failed: ${errors.join("; ")}`);
    return this.#cache.set(job.dot, { output: result.output, errors });
  }
}

function unlessAbandoned<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const abandon = () => {
      timer = setTimeout(() => reject(signal.reason), GRACE_MS);
    };
    signal.addEventListener("abort", abandon);
    work.then(resolve, reject).finally(() => {
      clearTimeout(timer);
      signal.removeEventListener("abort", abandon);
    });
  });
}

/** Each widget may evaluate its own copy of this module, so the engine is kept on the page. */
const SHARED = Symbol.for("graphwidget.engine.1");
type Page = { [SHARED]?: { engine: Engine; sources: (() => Promise<string>)[] } };

/** Apart from `leaseEngine`, so that the engine holds on to no view that has closed. */
function engineFrom(sources: readonly (() => Promise<string>)[]): Engine {
  return new Engine(async () => startBackend(await at(sources, sources.length - 1)()));
}

/** The page's engine. It stops when the last lease is released. */
export function leaseEngine(source: () => Promise<string>): { engine: Engine; release(): void } {
  const page = globalThis as Page;
  const sources = page[SHARED]?.sources ?? [];
  page[SHARED] ??= { sources, engine: engineFrom(sources) };
  const { engine } = page[SHARED];
  const lease = () => source();
  sources.push(lease);
  void engine.warm();
  return {
    engine,
    release() {
      if (!sources.includes(lease)) return;
      sources.splice(sources.indexOf(lease), 1);
      if (sources.length) return;
      engine.stop();
      delete page[SHARED];
    },
  };
}
