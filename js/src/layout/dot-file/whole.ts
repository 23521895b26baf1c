/**
 * Lays out all that is visible of a DOT file in one run, with open groups as Graphviz's clusters.
 * The picture is then the one that its author saw: edges cross a frame on any side.
 */

import { ancestors, type GroupItem, type Item, type Link, shownAs } from "../../graph";
import { at, groupBy } from "../../graph/collections";
import { leadOf, type Wire } from "../../graph/wiring";
import type { GraphCluster } from "../../protocol";
import type { Engine } from "../engine/engine";
import { closedPart, drawnAs } from "../parts";
import type { Arrangement } from "../plan";
import type { Box, EdgePiece, LayoutRequest, Level, Rect } from "../scene";
import { arrangeStyled, type StyledArrangement } from "./arrange";
import type { StyledGroup } from "./dot";
import { type Frames, grounded } from "./frames";
import { distance } from "./marks";

/** Past these, one run takes too long, and the groups are laid out one at a time. */
const LIMIT = { boxes: 400, edges: 800, depth: 50 };
/** More edges than this between a folded group and one other box are drawn as one. */
const MAX_PARALLEL = 8;

/** Null if the picture has no open group, is too large, or is more than Graphviz can do. */
export async function layOutWhole(
  request: LayoutRequest,
  frames: Frames,
  engine: Engine,
  signal: AbortSignal,
): Promise<Level | null> {
  const styled = flattened(request);
  if (!styled) return null;
  try {
    return nested(styled, await arrangeStyled(styled, engine, signal), frames);
  } catch {
    signal.throwIfAborted();
    return null;
  }
}

/** The picture as one group, whose children are the visible boxes of every depth. */
function flattened(request: LayoutRequest): StyledGroup | null {
  const { tree, open, direction, measure } = request;
  const groups = [tree.root];
  const children: Item[] = [];
  for (const group of groups) {
    for (const child of group.children) {
      if (child.kind === "group" && open.has(child.key)) groups.push(child);
      else children.push(child);
    }
    if (children.length + groups.length > LIMIT.boxes || group.depth > LIMIT.depth) return null;
  }
  if (groups.length === 1) return null;
  children.sort((a, b) => firstId(a) - firstId(b));
  const wires = wiresAmong(children, request);
  if (wires.length > LIMIT.edges) return null;

  const parts = children.map((child) => closedPart(child, measure));
  const plan = { direction, header: null, parts, inPorts: 0, outPorts: 0, wires };
  const clusters = groups.slice(1);
  const clipped = wires.map((wire) => clipsOf(leadOf(wire), clusters, request));
  const group = { ...tree.root, children };
  return { plan, group, wires, request, nesting: { clusters, clipped } };
}

/** Ids follow the file's order, on which Graphviz's choice of left and right depends. */
function firstId(item: Item | undefined): number {
  let first = item;
  while (first?.kind === "group") first = first.children[0];
  return first?.kind === "node" ? first.node.id : (first?.value.producer.id ?? 0);
}

function wiresAmong(children: Item[], { tree, open }: LayoutRequest): Wire[] {
  const places = new Map(children.map((child, index) => [drawnAs(child), index]));
  const placeOf = (end: Item) => places.get(shownAs(end, open)) ?? -1;
  const isFolded = (child: number) => drawnAs(at(children, child)).kind === "group";
  const byEnds = groupBy(tree.links, (link) => `${placeOf(link.from)} ${placeOf(link.to)}`);
  return [...byEnds.values()].flatMap((links) => {
    const [from, to] = [placeOf(at(links, 0).from), placeOf(at(links, 0).to)];
    if (from === to && isFolded(from)) return [];
    const bundled = links.length > MAX_PARALLEL && (isFolded(from) || isFolded(to));
    const ends = { from: { child: from, port: 0 }, to: { child: to, port: 0 } };
    return (bundled ? [links] : links.map((link) => [link])).map((links) => ({ ...ends, links }));
  });
}

/** The open clusters at whose frames an edge starts and stops, by its `ltail` and `lhead`. */
function clipsOf({ from, to, position }: Link, clusters: GroupItem[], { tree }: LayoutRequest) {
  const attrs = to.kind === "node" ? to.node.edgeAttrs?.[position] : null;
  const isCompound = /^(true|yes|0*[1-9])/i.test(`${tree.graph.dot?.attrs.compound}`);
  const clip = (end: Item, name: unknown) => {
    const named = ancestors(end).find(({ cluster }) => isNamed(cluster, name));
    return isCompound && named ? clusters.indexOf(named) : -1;
  };
  return { ltail: clip(from, attrs?.ltail), lhead: clip(to, attrs?.lhead) };
}

const isNamed = (cluster: GraphCluster | null, name: unknown) => !!name && cluster?.path === name;

/** Boxes go back into their groups. Edges stay whole, in the root. */
function nested(styled: StyledGroup, arrangement: StyledArrangement, frames: Frames): Level {
  const { root } = styled.request.tree;
  const { width, height, places, clusters, routes, marks } = arrangement;
  const placed = new Map<Item, Arrangement["places"][number]>();
  styled.group.children.forEach((child, index) => {
    placed.set(child, at(places, index));
  });
  styled.nesting?.clusters.forEach((group, index) => {
    placed.set(group, { ...at(clusters, index), marks: null });
  });
  const open = new Set<Item>(styled.nesting?.clusters);

  const levelOf = (group: GroupItem, frame: Rect): Level => {
    const boxes = group.children.map((child): Box => {
      const place = placed.get(child);
      if (!place || !holds(frame, place)) throw new Error("Graphviz put a box outside its frame");
      const inside = child.kind === "group" && open.has(child) ? levelOf(child, place) : null;
      const [x, y] = [place.x - frame.x, place.y - frame.y];
      const marks = grounded(place.marks, [group], frames);
      return { ...place, x, y, marks, inside, item: inside ? child : drawnAs(child) };
    });
    const size = { width: frame.width, height: frame.height };
    return { ...size, group, boxes, edges: [], marks: null, colors: frames.get(group) ?? null };
  };
  const edges = styled.wires.map(({ from, to, links }, index): EdgePiece => {
    const route = at(routes, index);
    const { ltail = -1, lhead = -1 } = styled.nesting?.clipped[index] ?? {};
    const end = (child: number, clip: number) =>
      styled.nesting?.clusters[clip] ?? at(styled.group.children, child);
    const ends = [end(from.child, ltail), end(to.child, lhead)];
    const marks = grounded(route.marks, groupsBetween(ends), frames);
    return { ...route, marks, links, key: `${index}`, first: true, last: true };
  });
  return { ...levelOf(root, { x: 0, y: 0, width, height }), edges, marks };
}

const holds = (frame: Rect, { x, y, width, height }: Rect) =>
  distance(frame, { x, y }) <= 1 && distance(frame, { x: x + width, y: y + height }) <= 1;

/** The groups around either end, up to the innermost that holds both. Null is the root. */
function groupsBetween(ends: Item[]): (Item | null)[] {
  const [a = [], b = []] = ends.map((end): Item[] => ancestors(end));
  const shared = a.filter((group) => b.includes(group));
  const own = [...a, ...b].filter((group) => !shared.includes(group));
  return [...own, shared.at(-1) ?? null];
}
