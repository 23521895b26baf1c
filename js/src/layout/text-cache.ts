/** Keyed by whole texts, never by hashes. Forgets the least recently used past a budget. */
export class TextCache<T> {
  readonly #entries = new Map<string, T>();
  #used = 0;

  /** `weigh` and `budget` count characters, or their like. */
  constructor(
    private readonly weigh: (value: T) => number,
    private readonly budget = 8_000_000,
  ) {}

  get(key: string): T | undefined {
    const value = this.#entries.get(key);
    if (value !== undefined) {
      this.#entries.delete(key);
      this.#entries.set(key, value);
    }
    return value;
  }

  set(key: string, value: T): T {
    this.#forget(key);
    this.#entries.set(key, value);
    this.#used += key.length + this.weigh(value);
    for (const oldest of this.#entries.keys()) {
      if (this.#used <= this.budget) break;
      this.#forget(oldest);
    }
    return value;
  }

  #forget(key: string): void {
    const value = this.#entries.get(key);
    if (value === undefined) return;
    this.#entries.delete(key);
    this.#used -= key.length + this.weigh(value);
  }
}
