/** What the canvas and the panels share about one view. */

import type { ReadonlySignal, Signal } from "@preact/signals";
import type { Host } from "../host/host";
import type { Graph, GraphCluster, GraphNode, GraphValue, Numbers } from "../protocol";
import type { Theme } from "../theme/host-theme";
import type { CostsState } from "./costs";
import type { Rolling } from "./rolling";

export type { Theme };

export type Selection =
  { kind: "node"; node: GraphNode; value: GraphValue } | { kind: "cluster"; cluster: GraphCluster };

/** All that feeds the selection, or all that follows from it. */
export type Reach = "upstream" | "downstream";

export interface Store extends Rolling, CostsState {
  host: Host;
  /** Keeps its identity while only the numbers change. */
  graph: ReadonlySignal<Graph | null>;
  numbers: ReadonlySignal<Numbers | null>;
  theme: Signal<Theme>;
  /** The view is too narrow for a side panel, so the inspector docks below the picture. */
  narrow: Signal<boolean>;

  selection: ReadonlySignal<Selection | null>;
  /** Selects without moving the picture. Null clears the selection. */
  select(target: GraphNode | GraphCluster | null, output?: number): void;
  /** Selects, unfolds to the target and brings it into view. */
  focus(target: GraphNode | GraphCluster, output?: number): void;

  isOpen(cluster: GraphCluster): boolean;
  toggle(cluster: GraphCluster): void;
  /** Ids of the nodes that show their details in place. */
  expanded: ReadonlySignal<ReadonlySet<number>>;
  toggleExpanded(node: GraphNode): void;

  /** While set, everything else is dimmed. It follows the selection. */
  reach: Signal<Reach | null>;
  /** Ids of nodes. While the first is selected, all but these are dimmed. */
  litPath: Signal<readonly number[] | null>;
  showsProblems: Signal<boolean>;
  /** While set, only this node and those within `hops` edges of it are drawn. */
  neighbourhood: Signal<{ nodeId: number; hops: number } | null>;
  /** The search's hits are marked, and folded clusters show how many they hold. */
  hits: Signal<ReadonlySet<GraphNode | GraphCluster>>;
  /** Counts the presses of the search key, so that the search box can take the focus. */
  searchRequests: Signal<number>;
  /** Gives the keyboard back to the picture. */
  focusCanvas(): void;
}
