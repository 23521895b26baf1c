/** The table that an expanded node shows in its box. The app supplies it from the panels. */

import type { ComponentType } from "preact";
import type { Size } from "../../layout";
import type { GraphNode } from "../../protocol";
import type { Store } from "../../state/store";

export interface Details {
  Table: ComponentType<{ store: Store; node: GraphNode }>;
  size(node: GraphNode): Size;
}
