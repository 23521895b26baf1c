/** Everything that a view needs from outside. The kernel and the exported page implement it. */

import type { ReadonlySignal } from "@preact/signals";
import type {
  Costs,
  Graph,
  GraphValue,
  Meaning,
  Numbers,
  RunAction,
  RunStatus,
  Settings,
  TensorQueries,
} from "../protocol";

/** A structure with its numbers. `graph` keeps its identity while only the numbers change. */
export interface Shown {
  graph: Graph;
  numbers: Numbers;
}

export interface HistoryStep extends Shown {
  step: number;
}

export interface Screenshot {
  /** In base64, as text: some hosts send a buffer as a list of numbers. */
  png: string;
  /** In pixels of the page. */
  width: number;
}

export interface Runs {
  /** Null when none is under way, and the last went well. */
  status: ReadonlySignal<RunStatus | null>;
  start(action: RunAction): void;
  stop(): void;
  dismiss(): void;
  /** The code that makes the edited run on show. */
  python(signal: AbortSignal): Promise<string>;
}

export interface Host extends TensorQueries {
  /** One signal per trait, so that a change wakes only its own readers. */
  settings: { readonly [K in keyof Settings]: ReadonlySignal<Settings[K]> };
  /** Takes effect in the page at once; Python hears of it afterwards. */
  update(patch: Partial<Settings>): void;

  /** Null until decoded. With a history, this is the step that `settings.step` names. */
  shown: ReadonlySignal<Shown | null>;
  /** `shown` is not yet the graph that the settings speak of. */
  isBehind(): boolean;
  /** The kept steps of a watched run, oldest first; otherwise empty. */
  history: ReadonlySignal<readonly HistoryStep[]>;
  /** Why nothing can be shown. */
  failure: ReadonlySignal<string | null>;
  /** kernel: requests are answered, though late while a cell runs. closed: the kernel is gone. */
  connection: ReadonlySignal<"kernel" | "closed" | "exported">;

  /** Null until known: names follow the first picture. A component that asks is drawn again. */
  meaningOf(value: GraphValue): Meaning | null;
  /** A Python expression for the graph on show, such as `g2`; null if no variable holds it. */
  graphName(signal: AbortSignal): Promise<string | null>;

  /** Of the graph on show, or of the latest step if that has the same structure. */
  costs(signal: AbortSignal): Promise<Costs>;

  /** An exported page runs nothing. */
  runs?: Runs;

  /** The text of viz-global.js, which defines the global `Viz`. */
  engineSource(): Promise<string>;
  /** Tells Python that a picture is up, so that it may start on the pending summaries. */
  pictureDrawn(): void;
  /** Keeps a picture for a notebook that is opened without its kernel. */
  savePicture?(screenshot: Screenshot): void;
}
