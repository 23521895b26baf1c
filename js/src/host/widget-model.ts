/** The part of a Jupyter widget model that anywidget hands over. */

import type { Bytes } from "../protocol/packet";

export interface CellOutput {
  output_type: string;
  data?: Record<string, unknown>;
}

/** The part of JupyterLab's document context that leads to the outputs of the cells. */
export interface NotebookContext {
  isDisposed: boolean;
  model?: {
    cells?: Iterable<{
      outputs?: {
        length: number;
        get(index: number): { data: Record<string, unknown>; toJSON(): CellOutput };
        set(index: number, output: CellOutput): void;
      };
    }>;
  };
}

export interface WidgetModel {
  get(name: string): unknown;
  set(name: string, value: unknown): void;
  save_changes(): void;
  send(content: object): void;
  // biome-ignore lint/suspicious/noExplicitAny: each event has arguments of its own
  on(event: string, callback: (...args: any[]) => void): void;
  // biome-ignore lint/suspicious/noExplicitAny: as above
  off(event: string, callback: (...args: any[]) => void): void;
  widget_manager?: {
    /** JupyterLab's; null once the kernel has been shut down. */
    kernel?: { interrupt?(): Promise<void> } | null;
    /** JupyterLab's and Notebook's; null once the notebook has been closed. */
    context?: NotebookContext | null;
    get_model(id: string): Promise<(WidgetModel & { comm_live?: boolean }) | undefined>;
  };
}

/** The `_history` trait: every kept step, but only the packets that were not sent before. */
export interface HistoryDelta {
  /** The keys of each step's numbers, structure and, if there are any, own colours. */
  steps: [numbers: string, ...others: string[]][];
  packets: Record<string, Bytes>;
}

/** What the loader gives to the app. */
export interface Loaded {
  engine: Promise<string>;
  /** The packets of the history so far, gathered since the model was made. */
  historyPackets: ReadonlyMap<string, Bytes>;
}
