/** The part of a Jupyter widget model that anywidget hands over. */

import type { Bytes } from "../protocol/packet";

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
    kernel?: object | null;
    get_model(id: string): Promise<(WidgetModel & { comm_live?: boolean }) | undefined>;
  };
}

/** The `_history` trait: every kept step, but only the packets that were not sent before. */
export interface HistoryDelta {
  steps: [numbers: string, structure: string][];
  packets: Record<string, Bytes>;
}

/** What the loader gives to the app. */
export interface Loaded {
  engine: Promise<string>;
  /** The packets of the history so far, gathered since the model was made. */
  historyPackets: ReadonlyMap<string, Bytes>;
}
