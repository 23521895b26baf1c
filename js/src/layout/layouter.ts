/** Lays out one open group at a time, inside first, and keeps what a request does not change. */

import { ancestors, type GroupItem, type Item, nodeKey, type OpenSet } from "../graph";
import { at } from "../graph/collections";
import { wiringOf } from "../graph/wiring";
import { arrangeStyled } from "./dot-file/arrange";
import { type Frames, framesOf, grounded } from "./dot-file/frames";
import { layOutWhole } from "./dot-file/whole";
import { type Engine, leaseEngine } from "./engine/engine";
import { arrangeLayered } from "./layered/arrange";
import { closedPart, drawnAs, massOf } from "./parts";
import { type Arrangement, isTerminal, type Plan, type PortOffsets, planKey } from "./plan";
import type { LayoutRequest, Level, Scene } from "./scene";
import { TextCache } from "./text-cache";

/** The page gets a turn after so much work. */
const SLICE_MS = 12;
/** A prefetch must stay brief, since a real request waits for the engine to finish its job. */
const PREFETCH_LIMIT = { children: 48, open: 500 };

export interface Layouter {
  /** Rejects with an "AbortError" if it is aborted or a newer request comes. */
  layout(request: LayoutRequest): Promise<Scene>;
  prefetch: Composer["prefetch"];
  dispose(): void;
}

interface LaidOut {
  level: Level;
  ports: PortOffsets;
}

export function createLayouter(engineSource: () => Promise<string>): Layouter {
  const { engine, release } = leaseEngine(engineSource);
  const composer = new Composer(engine);
  return {
    layout: (request) => composer.layout(request),
    prefetch: (group, signal) => composer.prefetch(group, signal),
    dispose() {
      composer.cancel();
      release();
    },
  };
}

export class Composer {
  #laid = new Map<Item, LaidOut>();
  #arrangements = new TextCache<Arrangement>(({ routes }) => 100 * routes.length);
  #previous: LayoutRequest | null = null;
  #running = new AbortController();

  constructor(private readonly engine: Engine) {}

  cancel(): void {
    this.#running.abort();
  }

  /** The request's sets are kept, to tell what the next one changes, so they must stay as they are. */
  async layout(request: LayoutRequest): Promise<Scene> {
    this.cancel();
    this.#running = new AbortController();
    const signal = AbortSignal.any([
      this.#running.signal,
      ...(request.signal ? [request.signal] : []),
    ]);
    signal.throwIfAborted();
    this.#forgetChanged(request);
    const { tree, open, direction } = request;

    const sceneOf = (root: Level) => {
      return { tree, open, direction, root, width: root.width, height: root.height };
    };
    let frames: Frames = new Map();
    if (tree.graph.dot) {
      frames = await framesOf(tree, this.engine, signal);
      const whole = await layOutWhole(request, frames, this.engine, signal);
      signal.throwIfAborted();
      if (whole) return sceneOf(whole);
    }

    const due = this.#laid.has(tree.root) ? [] : [tree.root];
    for (const group of due) {
      for (const child of group.children) {
        if (child.kind === "group" && open.has(child.key) && !this.#laid.has(child))
          due.push(child);
      }
    }
    let rested = performance.now();
    for (const [done, group] of due.reverse().entries()) {
      if (performance.now() - rested > SLICE_MS) {
        request.onProgress?.(done, due.length);
        await nextTask();
        rested = performance.now();
        signal.throwIfAborted();
      }
      const laid = await this.#layGroup(group, request, frames, signal);
      signal.throwIfAborted();
      this.#laid.set(group, laid);
    }
    request.onProgress?.(due.length, due.length);
    return sceneOf((this.#laid.get(tree.root) as LaidOut).level);
  }

  /** Fills the caches with what opening a folded group would ask for, and changes nothing else. */
  async prefetch(group: GroupItem, signal: AbortSignal): Promise<void> {
    const last = this.#previous;
    if (!last || !isBrief(last, group)) return;
    const copy = new Composer(this.engine);
    copy.#arrangements = this.#arrangements;
    copy.#previous = last;
    copy.#laid = new Map(this.#laid);
    const open = new Set(last.open).add(group.key);
    await copy.layout({ ...last, open, signal, onProgress: undefined });
  }

  #forgetChanged(request: LayoutRequest): void {
    const before = this.#previous;
    this.#previous = request;
    const { tree, direction, measure, open, expanded } = request;
    if (before?.tree !== tree || before.direction !== direction || before.measure !== measure) {
      this.#laid.clear();
      return;
    }
    const changed = [...before.expanded, ...expanded].map(nodeKey);
    for (const key of differenceOf(before.open, open)) changed.push(key);
    const forgotten = new Set<Item>();
    for (const key of changed) {
      let group = tree.byKey.get(key)?.parent;
      for (; group && !forgotten.has(group); group = group.parent) {
        forgotten.add(group);
        this.#laid.delete(group);
      }
    }
  }

  async #layGroup(
    group: GroupItem,
    request: LayoutRequest,
    frames: Frames,
    signal: AbortSignal,
  ): Promise<LaidOut> {
    const { tree, open, direction, measure } = request;
    const insides = group.children.map((child) =>
      open.has(child.key) ? this.#laid.get(child) : undefined,
    );
    const parts = group.children.map((child, index) => {
      const inside = insides[index];
      if (!inside) return closedPart(child, measure);
      const { width, height } = inside.level;
      return { width, height, ports: inside.ports, mass: massOf(child) };
    });
    const wiring = wiringOf(tree, group);
    const plan: Plan = {
      direction,
      header: group.parent && measure.header(group),
      parts,
      ...wiring,
    };
    const arrangement = tree.graph.dot
      ? await arrangeStyled({ plan, group, wires: wiring.wires, request }, this.engine, signal)
      : await this.#arrangeLayered(plan, signal);

    const boxes = group.children.map((child, index) => {
      const inside = insides[index]?.level ?? null;
      const place = at(arrangement.places, index);
      const marks = place.marks && grounded(place.marks, [group], frames);
      return { ...place, marks, item: inside ? child : drawnAs(child), inside };
    });
    const edges = wiring.wires.map(({ from, to, links }, index) => ({
      ...at(arrangement.routes, index),
      marks: tree.graph.dot && grounded(at(arrangement.routes, index).marks, [group], frames),
      key: `${index}`,
      links,
      first: isTerminal(plan, from),
      last: isTerminal(plan, to),
    }));
    const { width, height, marks, ports } = arrangement;
    const colors = frames.get(group) ?? null;
    return { level: { group, width, height, boxes, edges, marks, colors }, ports };
  }

  async #arrangeLayered(plan: Plan, signal: AbortSignal): Promise<Arrangement> {
    const key = planKey(plan);
    const known = this.#arrangements.get(key);
    return known ?? this.#arrangements.set(key, await arrangeLayered(plan, this.engine, signal));
  }
}

/** How long Graphviz takes over a DOT file depends on its author's attributes. */
function isBrief({ tree, open }: LayoutRequest, group: GroupItem): boolean {
  if (tree.graph.dot || open.size > PREFETCH_LIMIT.open) return false;
  if (group.children.some(({ key }) => open.has(key))) return false;
  const redone = [tree.root, ...ancestors(group), group];
  return redone.every(({ children }) => children.length <= PREFETCH_LIMIT.children);
}

/** What only one of the two holds. A toggle takes one pass, and none if nothing has changed. */
function differenceOf(a: OpenSet, b: OpenSet): string[] {
  if (a === b) return [];
  const [large, small] = a.size > b.size ? [a, b] : [b, a];
  const keys: string[] = [];
  for (const key of large) if (!small.has(key)) keys.push(key);
  if (keys.length > large.size - small.size) {
    for (const key of small) if (!large.has(key)) keys.push(key);
  }
  return keys;
}

/** A message, since timers are slowed when nested and in hidden tabs. */
function nextTask(): Promise<void> {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
      port1.close();
      resolve();
    };
    port2.postMessage(null);
  });
}
