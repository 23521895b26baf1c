/** Requests to the kernel, matched to their replies by id. */

import type { Bytes } from "../protocol/packet";

export interface Reply {
  id: string;
  error?: string;
  [field: string]: unknown;
}

export interface Answer {
  reply: Reply;
  buffers: Bytes[];
}

interface Request {
  id: string;
  content: object;
  resolve(answer: Answer): void;
  reject(reason: unknown): void;
}

// A busy kernel must not come back to a backlog of windows that were scrolled past.
const MOST_IN_FLIGHT = 4;
// The server drops messages under load, and a lost reply must not block the queue for ever.
const RESEND_MS = 15_000;

export class RequestQueue {
  readonly #send: (content: object) => void;
  // Mirrored views share one model and hear each other's replies.
  readonly #prefix = Math.random().toString(36).slice(2);
  readonly #inFlight = new Map<string, Request>();
  readonly #aborted = new WeakSet<Request>();
  #waiting: Request[] = [];
  #count = 0;
  #closed: string | null = null;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(send: (content: object) => void) {
    this.#send = send;
  }

  ask(content: object, signal: AbortSignal): Promise<Answer> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw new Error(this.#closed);
      signal.throwIfAborted();
      const request = { id: `${this.#prefix}-${this.#count++}`, content, resolve, reject };
      signal.addEventListener("abort", () => {
        this.#aborted.add(request);
        this.#waiting = this.#waiting.filter((other) => other !== request);
        reject(signal.reason);
      });
      this.#waiting.push(request);
      this.#advance();
    });
  }

  receive(reply: Reply, buffers: Bytes[]): void {
    const request = this.#inFlight.get(reply.id);
    if (!request) return;
    this.#inFlight.delete(reply.id);
    if (reply.error === undefined) request.resolve({ reply, buffers });
    else request.reject(new Error(reply.error));
    this.#advance();
  }

  /** Rejects every request, now and later, with this message. */
  close(message: string): void {
    this.#closed = message;
    clearTimeout(this.#timer);
    for (const request of [...this.#inFlight.values(), ...this.#waiting]) {
      request.reject(new Error(message));
    }
    this.#inFlight.clear();
    this.#waiting = [];
  }

  #advance(): void {
    while (this.#inFlight.size < MOST_IN_FLIGHT) {
      const request = this.#waiting.shift();
      if (!request) break;
      this.#inFlight.set(request.id, request);
      this.#send({ ...request.content, id: request.id });
    }
    clearTimeout(this.#timer);
    if (this.#inFlight.size) this.#timer = setTimeout(() => this.#nudge(), RESEND_MS);
  }

  /** Frees the places of abandoned requests, and repeats the others once. */
  #nudge(): void {
    for (const request of [...this.#inFlight.values()]) {
      if (this.#aborted.has(request)) this.#inFlight.delete(request.id);
      else this.#send({ ...request.content, id: request.id });
    }
    if (this.#waiting.length && this.#inFlight.size < MOST_IN_FLIGHT) this.#advance();
  }
}
