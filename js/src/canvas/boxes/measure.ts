/** The sizes of boxes. They depend on the structure alone, so new numbers cause no layout. */

import type { NodeItem, Tree } from "../../graph";
import type { Measure, Size } from "../../layout";
import type { GraphNode } from "../../protocol";
import type { Details } from "./details";
import {
  type GroupLabels,
  groupHeading,
  groupLabels,
  type Heading,
  type LeafLabels,
  leafLabels,
} from "./labels";
import { textWidth } from "./text-width";

/** The height of a box's first line, and of an open group's title. */
export const LINE = 28;
export const ROW = 17;
/** Where a title starts, after its swatch or chevron. */
export const INDENT = 24;
export const PAD = 10;
export const GAP = 6;
/** The room for the button at the end of a box's first line. */
export const BUTTON = 22;
export const GROUP_HEIGHT = 50;
/** A scalar's number stands where the shape would. */
const LEAST_NOTE = 72;
/** A colour scale writes its number beside a weight's shape. */
const LEVEL = 44;
const MARK: Size = { width: 22, height: 12 };
const WIDEST = 320;
/** A DOT file's titles are its author's words, often several lines of them. */
const WIDEST_DOT_TITLE = 640;

export function headingWidth({ title, subtitle }: Heading): number {
  return textWidth(title, "title") + (subtitle ? GAP + textWidth(subtitle, "note") : 0);
}

const noteWidth = (note: string) => Math.max(textWidth(note, "note"), LEAST_NOTE);

/** Steps of 8 give like blocks like sizes, so that they share one layout. */
const widthOf = (widths: number[]) => Math.min(WIDEST, Math.ceil(Math.max(...widths) / 8) * 8);

export function leafHeight({ rows, more, outputs }: LeafLabels): number {
  const lines = rows.length + Number(more !== null) + Number(outputs !== null);
  return LINE + (lines ? lines * ROW + 6 : 0);
}

function leafSize(labels: LeafLabels): Size {
  const line = (left: number, note: string) => INDENT + left + GAP * 2 + noteWidth(note) + BUTTON;
  return {
    width: widthOf([
      line(headingWidth(labels), labels.shape),
      INDENT + textWidth(labels.outputs ?? "", "note") + PAD,
      ...labels.rows.map(({ name, shape }) =>
        line(textWidth(name, "note") + Math.min(LEVEL, textWidth(shape, "note")), shape),
      ),
    ]),
    height: leafHeight(labels),
  };
}

function groupSize(labels: GroupLabels): Size {
  return {
    width: widthOf([
      176,
      INDENT + headingWidth(labels) + GAP + BUTTON,
      INDENT + noteWidth(labels.shape) + GAP * 2 + textWidth(labels.size, "note") + PAD,
      INDENT + textWidth(labels.outputs ?? "", "note") + PAD,
    ]),
    height: GROUP_HEIGHT + (labels.outputs ? ROW : 0),
  };
}

/** The nodes whose tables show in a box: its own, and those of the weights in its rows. */
export function tablesOf({ node, weights }: NodeItem, expanded: ReadonlySet<number>): GraphNode[] {
  if (expanded.size === 0) return [];
  return [node, ...weights.map(({ producer }) => producer)].filter(({ id }) => expanded.has(id));
}

export function measureOf(
  tree: Tree,
  expanded: () => ReadonlySet<number>,
  details: Details,
): Measure {
  return {
    box(item) {
      if (item.kind === "group" && item.role === "shape") return MARK;
      if (item.kind === "group" && item.role === "unused") {
        return {
          width: widthOf([INDENT + headingWidth(groupHeading(item)) + GAP + BUTTON]),
          height: LINE,
        };
      }
      if (item.kind === "group") return groupSize(groupLabels(tree, item));
      const size = leafSize(leafLabels(tree, item));
      if (item.kind === "value") return size;
      const tables = tablesOf(item, expanded()).map(details.size);
      return {
        width: Math.max(size.width, ...tables.map(({ width }) => width + 2)),
        height: tables.reduce((sum, { height }) => sum + height + 1, size.height),
      };
    },
    header: (group) => ({
      width: Math.min(
        tree.graph.dot ? WIDEST_DOT_TITLE : WIDEST,
        Math.ceil(INDENT + headingWidth(groupHeading(group)) + GAP),
      ),
      height: LINE,
    }),
  };
}
