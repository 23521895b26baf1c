/** Cuts groups with very many children into sections, nested if need be. */

import { type DotStyle, each, ITEMS_IN_STEP, type Steps } from "../protocol";
import { at } from "./collections";
import type { GroupItem, Item, Link } from "./items";
import { feedersAmongSiblings, newGroup } from "./nesting";

/**
 * A group is cut if it has more than `children`; or more than `few` while its edges would pass
 * rows of boxes more than `passings` times, which is what Graphviz's time depends on.
 */
const LIMITS = { children: 128, few: 36, passings: 1500 };
/** A DOT file is left whole for longer, since sections are not of its author's making. */
const STYLED_LIMITS = { children: 400, few: 150, passings: 12_000 };
const SECTION_LENGTH = 48;
/** Sections of sections are shorter, so that their folded boxes fit a pane. */
const UPPER_SECTION_LENGTH = { stacked: 16, sideBySide: 5 };
/** So many inputs, and so many results, stay outside the sections, where they are seen at once. */
const MAX_KEPT_OUT = 8;

type Feeders = ReadonlyMap<Item, readonly Item[]>;

/** Returns whether any section was made. */
export function* cutIntoSections(
  groups: readonly GroupItem[],
  links: readonly Link[],
  style: DotStyle | null,
): Steps<boolean> {
  const limits = style ? STYLED_LIMITS : LIMITS;
  const crowded = groups.filter((group) => group.children.length > limits.few);
  if (!crowded.length) return false;
  const feeders = yield* feedersAmongSiblings(links);
  let isCut = false;
  for (const group of crowded) isCut = (yield* cut(group, feeders, limits)) || isCut;
  return isCut;
}

/** A stretch of the order, with the number of values that cross its end. */
interface Stretch {
  item: Item;
  first: Item;
  last: Item;
  crossing: number;
}

function* cut(group: GroupItem, feeders: Feeders, limits: typeof LIMITS): Steps<boolean> {
  yield;
  const { children } = group;
  const read = new Set<Item>();
  yield* each(children, (child) => {
    for (const feeder of feeders.get(child) ?? []) read.add(feeder);
  });
  const few = (items: Item[]) => (items.length <= MAX_KEPT_OUT ? items : []);
  const [unfed, unread]: [Item[], Item[]] = [[], []];
  yield* each(children, (child) => {
    if (!feeders.has(child)) unfed.push(child);
    if (!read.has(child)) unread.push(child);
  });
  const isLoose = (child: Item) => child.kind !== "group" || !child.cluster;
  const sources = few(unfed.filter(isLoose));
  const sinks = few(unread.filter((child) => isLoose(child) && feeders.has(child)));
  const keptOut = new Set([...sources, ...sinks]);

  // The order of running suits most programs. Depth first keeps parallel branches apart.
  function* orderFrom(starts: readonly Item[]): Steps<Stretch[]> {
    const order = yield* postOrder(starts.concat(children), feeders, keptOut);
    return yield* stretchesOf(order, feeders);
  }
  const byRunning = yield* orderFrom(children);
  const byBranch = yield* orderFrom(unread);
  const cost = (order: Stretch[]) => order.reduce((sum, { crossing }) => sum + crossing, 0);
  let stretches = cost(byBranch) < cost(byRunning) ? byBranch : byRunning;
  if (children.length <= limits.children && cost(stretches) <= limits.passings) return false;

  const length = Math.min(SECTION_LENGTH, children.length / 4);
  const upper = UPPER_SECTION_LENGTH[isWide(stretches, feeders) ? "sideBySide" : "stacked"];
  for (let tier = 0; stretches.length > upper; tier++) {
    yield;
    stretches = join(stretches, tier ? Math.min(upper, stretches.length / 2) : length, tier);
  }
  group.children = [...sources, ...stretches.map(({ item }) => item), ...sinks];
  return true;
}

/** Topological, unless there are cycles. */
function* postOrder(starts: readonly Item[], feeders: Feeders, skipped: Set<Item>): Steps<Item[]> {
  const order: Item[] = [];
  const seen = new Set<Item>();
  let turns = 0;
  for (const start of starts) {
    if (++turns % ITEMS_IN_STEP === 0) yield;
    if (seen.has(start)) continue;
    seen.add(start);
    const stack = [{ item: start, next: 0 }];
    for (let top = stack.at(-1); top; top = stack.at(-1)) {
      if (++turns % ITEMS_IN_STEP === 0) yield;
      const feeder = feeders.get(top.item)?.[top.next++];
      if (!feeder) {
        if (!skipped.has(top.item)) order.push(top.item);
        stack.pop();
      } else if (!seen.has(feeder)) {
        seen.add(feeder);
        stack.push({ item: feeder, next: 0 });
      }
    }
  }
  return order;
}

function* stretchesOf(order: readonly Item[], feeders: Feeders): Steps<Stretch[]> {
  const places = new Map<Item, number>();
  const lastRead = order.map((_, place) => place);
  yield* each(order, (item, place) => {
    for (const feeder of feeders.get(item) ?? []) {
      const from = places.get(feeder);
      if (from !== undefined) lastRead[from] = place;
    }
    places.set(item, place);
  });
  const ending = new Int32Array(order.length);
  for (const place of lastRead) ending[place] = at(ending, place) + 1;
  let crossing = 0;
  const stretches: Stretch[] = [];
  yield* each(order, (item, place) => {
    crossing += 1 - at(ending, place);
    stretches.push({ item, first: item, last: item, crossing });
  });
  return stretches;
}

/** Whether even its longest path is shorter than half a section. */
function isWide(order: readonly Stretch[], feeders: Feeders): boolean {
  const depths = new Map<Item, number>();
  return order.every(({ item }) => {
    let depth = 0;
    for (const feeder of feeders.get(item) ?? []) depth = Math.max(depth, depths.get(feeder) ?? 0);
    depths.set(item, depth + 1);
    return depth < SECTION_LENGTH / 2;
  });
}

/** Ends each section where the fewest values cross, so a repeating graph gives equal sections. */
function join(parts: readonly Stretch[], longest: number, tier: number): Stretch[] {
  const length = Math.ceil(parts.length / Math.ceil(parts.length / longest));
  const joined: Stretch[] = [];
  for (let start = 0; start < parts.length; ) {
    let end = parts.length;
    if (end - start > length * 1.25) {
      end = start + length;
      for (let other = end - 1; other > start + length / 2; other--) {
        if (at(parts, other - 1).crossing < at(parts, end - 1).crossing) end = other;
      }
    }
    const { first } = at(parts, start);
    const { last, crossing } = at(parts, end - 1);
    const item = newGroup(`s${tier}:${first.key}`, "section", `${nameOf(first)} … ${nameOf(last)}`);
    item.children = parts.slice(start, end).map((part) => part.item);
    joined.push({ item, first, last, crossing });
    start = end;
  }
  return joined;
}

function nameOf(item: Item): string {
  return item.kind === "group" ? item.label : (item.kind === "node" ? item.node : item.value).name;
}
