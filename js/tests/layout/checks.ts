/** A real Graphviz, and what must hold of every scene, worked out from its geometry alone. */

import { instance } from "@viz-js/viz";
import { expect } from "vitest";
import { allKeys, buildTree, type Item, type Tree } from "../../src/graph";
import { groupBy } from "../../src/graph/collections";
import type { EdgePiece, LayoutRequest, Measure, Point, Rect, Scene } from "../../src/layout";
import { inThisThread, type Job } from "../../src/layout/engine/backends";
import { Engine } from "../../src/layout/engine/engine";
import { Composer } from "../../src/layout/layouter";
import type { Graph } from "../../src/protocol";

const viz = await instance();

export const measure: Measure = {
  box: (item) => ({
    width:
      item.kind === "group" ? 176 : 90 + 20 * (item.kind === "node" ? item.node.op.length % 3 : 0),
    height: item.kind === "node" ? 28 + 17 * item.weights.length : 50,
  }),
  header: () => ({ width: 110, height: 28 }),
};

export const treeOf = (graph: Graph) =>
  buildTree(graph, { showValues: false, showConstants: true });

export function requestFor(tree: Tree, rest: Partial<LayoutRequest> = {}): LayoutRequest {
  const open = new Set(allKeys(tree));
  return { tree, open, expanded: new Set(), direction: "TB", measure, ...rest };
}

/** `jobs` lists what reached Graphviz. */
export function newComposer(): { composer: Composer; jobs: Job[] } {
  const jobs: Job[] = [];
  const backend = inThisThread(viz);
  const render = (job: Job) => {
    jobs.push(job);
    return backend.render(job);
  };
  return { composer: new Composer(new Engine(async () => ({ ...backend, render }))), jobs };
}

export const layOut = (graph: Graph, rest: Partial<LayoutRequest> = {}) =>
  newComposer().composer.layout(requestFor(treeOf(graph), rest));

type Placed = { piece: EdgePiece; origin: Point; start: Point; end: Point };

export function flatten(scene: Scene) {
  const closed = new Map<Item, Rect>();
  const pieces: Placed[] = [];
  const levels = [{ level: scene.root, x: 0, y: 0 }];
  for (const { level, x, y } of levels) {
    const moved = (point: Point) => ({ x: x + point.x, y: y + point.y });
    for (const box of level.boxes) {
      if (box.inside) levels.push({ level: box.inside, ...moved(box) });
      else closed.set(box.item, { ...moved(box), width: box.width, height: box.height });
    }
    for (const piece of level.edges) {
      pieces.push({ piece, origin: { x, y }, start: moved(piece.start), end: moved(piece.end) });
    }
  }
  return { closed, pieces, levels: levels.map(({ level }) => level) };
}

/** Negative inside. */
const distance = (rect: Rect, { x, y }: Point) =>
  Math.max(rect.x - x, x - rect.x - rect.width, rect.y - y, y - rect.y - rect.height);

const overlap = (a: Rect, b: Rect) =>
  Math.min(a.x + a.width, b.x + b.width) - Math.max(a.x, b.x) > 0.5 &&
  Math.min(a.y + a.height, b.y + b.height) - Math.max(a.y, b.y) > 0.5;

/** Points along a path of single M, L and C commands. */
export function samples(path: string): Point[] {
  const found: Point[] = [];
  for (const [, command, text] of path.matchAll(/([MLC])([^MLC]*)/g)) {
    const given = text.split(" ").map((pair) => pair.split(",").map(Number));
    const last = found.at(-1);
    const controls = command === "M" || !last ? given : [[last.x, last.y], ...given];
    for (let step = 1; step <= 12; step++) {
      let points = controls;
      while (points.length > 1) {
        const longer = points;
        points = longer
          .slice(1)
          .map((next, i) =>
            next.map((to, axis) => longer[i][axis] + ((to - longer[i][axis]) * step) / 12),
          );
      }
      found.push({ x: points[0][0], y: points[0][1] });
    }
  }
  return found;
}

/** The dependencies to be drawn, from the graph itself, between the boxes that hold their ends. */
function dependencies({ tree }: Scene, closed: Map<Item, Rect>) {
  const boxOf = (key: string) => {
    let item = tree.byKey.get(key) ?? null;
    while (item && !closed.has(item)) item = item.parent;
    return item;
  };
  const wanted: string[] = [];
  const want = (row: number, from: Item | null, to: Item | null) => {
    if (from && to && (from !== to || from.kind !== "group")) {
      wanted.push(`${row}: ${from.key} > ${to.key}`);
    }
  };
  for (const node of tree.graph.nodes) {
    const box = boxOf(`n${node.id}`);
    const returned = node.bodies.flatMap((body) => body.returned);
    for (const { producer, index, row } of [...node.inputs, ...returned]) {
      want(row, boxOf(`v${producer.id}.${index}`) ?? boxOf(`n${producer.id}`), box);
    }
    for (const { index, row } of node.outputs) want(row, box, boxOf(`v${node.id}.${index}`));
  }
  // A rolled loop's own links are in no graph. Its tests check them against the calls.
  for (const { kind, value, from, to } of tree.links) {
    if (kind === "back" || kind === "other call") want(value.row, boxOf(from.key), boxOf(to.key));
  }
  return wanted;
}

export function checkScene(scene: Scene): void {
  const { closed, pieces, levels } = flatten(scene);
  const styled = scene.tree.graph.dot !== null;
  const faults: string[] = [];

  for (const level of levels) {
    const { parent, key } = level.group;
    const title = parent && { x: 0, y: 0, ...measure.header(level.group) };
    const frame = { x: 0, y: 0, width: level.width, height: level.height };
    level.boxes.forEach((box, index) => {
      const corners = [box, { x: box.x + box.width, y: box.y + box.height }];
      if (!corners.every((corner) => distance(frame, corner) <= 0.5)) {
        faults.push(`${box.item.key} sticks out`);
      }
      if (title && overlap(box, title)) faults.push(`${box.item.key} covers the title`);
      for (const other of level.boxes.slice(0, index)) {
        if (overlap(box, other)) faults.push(`${box.item.key} overlaps ${other.item.key}`);
      }
    });
    for (const { path } of level.edges) {
      if (path.includes("NaN")) faults.push(`an edge of ${key} is no path`);
      for (const point of styled ? [] : samples(path)) {
        if (distance(frame, point) > 0.5) faults.push(`an edge leaves ${key}`);
        if (title && distance(title, point) < -0.5) faults.push(`an edge crosses ${key}'s title`);
        const hit = level.boxes.find((box) => distance(box, point) < -0.5);
        if (hit) faults.push(`an edge crosses ${hit.item.key}`);
      }
    }
  }

  // Follows each link from piece to piece by position, and sees which boxes it touches.
  const byLink = groupBy(
    pieces.flatMap((placed) => placed.piece.links.map((link) => ({ link, placed }))),
    ({ link }) => link,
  );
  const touched = (point: Point, leaf: Item) => {
    let item: Item | null = leaf;
    while (item && !closed.has(item)) item = item.parent;
    const gap = distance(closed.get(item as Item) as Rect, point);
    // An author's shape may lie inside its box.
    return gap <= (styled ? 2 : 0.01) && (styled || gap >= -0.01)
      ? item?.key
      : `nothing, by ${gap}`;
  };
  const drawn: string[] = [];
  for (const [link, entries] of byLink) {
    const left = new Set(entries.map(({ placed }) => placed));
    const first = [...left].find(({ piece }) => piece.first);
    let last = first;
    for (let next = first; next; ) {
      left.delete(next);
      last = next;
      const { x, y }: Point = next.end;
      next = [...left].find(({ start }) => Math.hypot(start.x - x, start.y - y) < 0.01);
    }
    if (!first || !last?.piece.last || left.size) faults.push(`${link.value.name} is broken`);
    else {
      const ends = `${touched(first.start, link.from)} > ${touched(last.end, link.to)}`;
      drawn.push(`${link.value.row}: ${ends}`);
    }
  }
  expect([...new Set(faults)]).toEqual([]);
  expect(drawn.sort()).toEqual(dependencies(scene, closed).sort());
}
