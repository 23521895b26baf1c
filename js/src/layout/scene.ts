/** What layout is asked and what it answers. Units are CSS pixels at zoom 1; y points down. */

import type { GroupItem, Item, Link, OpenSet, Tree } from "../graph";
import type { Direction } from "../protocol";

export interface Point {
  x: number;
  y: number;
}
export interface Size {
  width: number;
  height: number;
}
export interface Rect extends Point, Size {}

/** The sizes of what gets drawn. A new object makes layout measure everything again. */
export interface Measure {
  /** A node, a value or a folded group. Asked again only for nodes that are or were expanded. */
  box(item: Item): Size;
  /** The title in an open group's top left corner. No edge crosses it. */
  header(group: GroupItem): Size;
}

export interface LayoutRequest {
  tree: Tree;
  open: OpenSet;
  /** Ids of the nodes that show their table. */
  expanded: ReadonlySet<number>;
  direction: Direction;
  measure: Measure;
  signal?: AbortSignal;
  /** Counts the groups that this request has to lay out. */
  onProgress?(done: number, total: number): void;
}

interface Paint {
  stroke: string | null;
  fill: string | null;
  strokeWidth: number;
  dash: "dashed" | "dotted" | null;
  /** Other marks lie on its fill. */
  carries?: boolean;
}

interface Backdrop {
  /** It lies on a fill of its own node or edge, so its colour must not follow the theme. */
  onFill: boolean;
  /** The fills of the clusters that it has to show on; null stands for the view's background. */
  grounds?: readonly (string | null)[];
}

/** What a DOT file's author chose for a cluster, as hexadecimal colours. */
export interface FrameColors {
  fill: string | null;
  stroke: string | null;
  title: string | null;
}

/** A stroke of Graphviz's own drawing of a DOT file. Text is plain text. */
export type Mark = Backdrop &
  (
    | ({ kind: "path"; path: string } & Paint)
    | (Point & {
        kind: "text";
        text: string;
        /** As Graphviz reckoned it. */
        width: number;
        anchor: "start" | "middle" | "end";
        color: string;
        font: string;
        fontSize: number;
        bold: boolean;
        italic: boolean;
        underline: boolean;
      })
  );

/** Placed relative to the top left corner of the level that holds it. */
export interface Box extends Rect {
  item: Item;
  /** Set on an open group, and of this box's size. */
  inside: Level | null;
  /** Set on a node that its author styled: draw these, relative to the box, in place of a card. */
  marks: readonly Mark[] | null;
}

/**
 * The part of an edge that lies in one level. Pieces meet at the walls of open groups. The true
 * visible ends of each link are `shownAs(link.from, open)` and `shownAs(link.to, open)`.
 */
export interface EdgePiece {
  /** Unique in its level. */
  key: string;
  /** Never empty. They carry one value, unless very many run the same way. */
  links: readonly Link[];
  /** SVG path data from `start` to `end`. */
  path: string;
  start: Point;
  end: Point;
  bounds: Rect;
  /** It starts at the box of its true visible source. */
  first: boolean;
  /** It ends at the box of its true visible target: there is one such piece for each edge. */
  last: boolean;
  /** SVG path data of the filled arrowhead, on a last piece without marks. */
  arrow: string | null;
  /** Set on an edge that its author styled: draw these, and keep `path` for the pointer. */
  marks: readonly Mark[] | null;
}

/** The inside of one open group. It keeps its identity for as long as nothing in it changes. */
export interface Level extends Size {
  group: GroupItem;
  boxes: readonly Box[];
  edges: readonly EdgePiece[];
  /** The author's own caption of a DOT file. */
  marks: readonly Mark[] | null;
  colors: FrameColors | null;
}

export interface Scene extends Size {
  tree: Tree;
  open: OpenSet;
  direction: Direction;
  root: Level;
}
