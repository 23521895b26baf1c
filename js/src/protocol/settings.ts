/** The traits that Python and the page both read and write, under their Python names. */

import type { Direction } from "./structure";

const COST_COLORINGS = ["flops", "time", "saved"] as const;
export type CostColoring = (typeof COST_COLORINGS)[number];

export const isCostColoring = (name: string): name is CostColoring =>
  (COST_COLORINGS as readonly string[]).includes(name);

export type ColorBy =
  | "op"
  | "device"
  | "backend"
  | "dtype"
  | "value"
  | "grad"
  | "zeros"
  | "bytes"
  | "error"
  | "update"
  | CostColoring
  | "custom";

export interface Settings {
  selected: number | null;
  selected_output: number;
  selected_cluster: string | null;
  expanded: readonly number[];
  /** Paths of the graph's own clusters only: groups that the page makes up are not listed. */
  open_clusters: readonly string[];
  /**
   * While set, the page has yet to choose the opening view. It keeps `open_clusters` open and
   * `folded` folded, opens more as far as fits, and writes back `open_clusters` with null here.
   */
  _opening: { folded: readonly string[]; serial: number } | null;
  /** The last `view.focus(...)`. The page unfolds to it and pans whenever `serial` changes. */
  _focus: { node: number | null; cluster: string | null; serial: number } | null;
  color_by: ColorBy;
  /** The user's own colouring by node id: numbers on a scale, or names of categories. */
  _custom_colors: Readonly<Record<string, number | string>> | null;
  direction: Direction;
  height: number;
  /** Draw each value as a node of its own, between its producer and its consumers. */
  show_values: boolean;
  /** Draw constants and weights at all. */
  show_constants: boolean;
  /** Give ops that only rearrange a tensor their boxes, rather than marks on their edges. */
  show_shape_ops: boolean;
  /** The step of the history that is shown; null follows the latest. */
  step: number | null;
}
