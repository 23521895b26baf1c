/**
 * How links run through each group: from a child or a port in its wall, to a child or a port.
 * None of it depends on what is open, so a toggle leaves every other group's wiring as it is.
 */

import { each } from "../protocol";
import { append, at, cached, groupBy } from "./collections";
import type { GroupItem, Item, Link, Tree } from "./items";
import { oncePerInSteps } from "./memo";
import { siblingsOf } from "./nesting";

/** In place of a child: the group's own wall. */
export const WALL = -1;

/** Past so many ports on one side of a box, links that run the same way share a port. */
const MAX_PORTS = 16;
const MAX_CLUSTER_PORTS = 48;
const MIN_BUNDLE = 4;

export interface End {
  /** A place in `children`, or `WALL`. */
  child: number;
  port: number;
}

export interface Wire {
  from: End;
  to: End;
  links: Link[];
  /** It leads to the next call of a loop, and so says nothing of the order within one. */
  isBack?: boolean;
}

export interface Wiring {
  inPorts: number;
  outPorts: number;
  wires: Wire[];
}

interface Ports {
  count: number;
  of(link: Link): number;
}

interface Traffic {
  entering: Link[];
  leaving: Link[];
  inner: Link[];
  ports?: { entering: Ports; leaving: Ports };
  wiring?: Wiring;
}

const noTraffic = (): Traffic => ({ entering: [], leaving: [], inner: [] });

export const trafficIn = oncePerInSteps(function* (tree: Tree) {
  const traffic = new Map<Item, Traffic>();
  const of = (group: Item) => cached(traffic, group, noTraffic);
  yield* each(tree.links, (link) => {
    const common = link.within ?? siblingsOf(link.from, link.to)[0].parent ?? tree.root;
    of(common).inner.push(link);
    for (let g = link.from.parent; g && g !== common; g = g.parent) of(g).leaving.push(link);
    for (let g = link.to.parent; g && g !== common; g = g.parent) of(g).entering.push(link);
  });
  return traffic;
});

const trafficOf = (tree: Tree, group: GroupItem) => cached(trafficIn(tree), group, noTraffic);

function portsOf(tree: Tree, group: GroupItem) {
  const traffic = trafficOf(tree, group);
  // An author's edges differ in style, so each has its own port; otherwise a value has one.
  const identity = (link: Link) => (tree.graph.dot || link.kind === "body" ? link : link.value);
  const limit = group.role === "section" ? MAX_PORTS : MAX_CLUSTER_PORTS;
  traffic.ports ??= {
    entering: assignPorts(traffic.entering, identity, limit),
    leaving: assignPorts(traffic.leaving, identity, limit),
  };
  return traffic.ports;
}

/** Bundles first what has one target or one source, since that leaves no doubt who feeds whom. */
function assignPorts(links: Link[], identity: (link: Link) => unknown, limit: number): Ports {
  const distinct = (some: Link[]) => new Set(some.map(identity)).size;
  const bundled = new Set<Item>();
  const fanning = new Set<Item>();
  let rest = links;
  for (const [end, found] of [
    ["to", bundled],
    ["from", fanning],
  ] as const) {
    if (rest.length <= limit || distinct(rest) <= limit) break;
    for (const [item, sharing] of groupBy(rest, (link) => link[end])) {
      if (sharing.length >= MIN_BUNDLE && distinct(sharing) >= MIN_BUNDLE) found.add(item);
    }
    if (found.size > limit / 2) found.clear();
    rest = rest.filter((link) => !found.has(link[end]));
  }
  const trunk = distinct(rest) > limit;
  const keyOf = (link: Link) => {
    if (bundled.has(link.to)) return link.to;
    if (fanning.has(link.from)) return link.from;
    return trunk ? null : identity(link);
  };
  const ports = new Map<unknown, number>();
  for (const link of links) cached(ports, keyOf(link), () => ports.size);
  return { count: ports.size, of: (link) => ports.get(keyOf(link)) ?? 0 };
}

export function wiringOf(tree: Tree, group: GroupItem): Wiring {
  const traffic = trafficOf(tree, group);
  traffic.wiring ??= wire(tree, group, traffic);
  return traffic.wiring;
}

function wire(tree: Tree, group: GroupItem, traffic: Traffic): Wiring {
  const own = portsOf(tree, group);
  const places = new Map(group.children.map((child, place) => [child, place]));
  const styled = tree.graph.dot !== null;

  const endAt = (link: Link, side: "from" | "to"): End => {
    let item: Item = link[side];
    while (item.parent && item.parent !== group) item = item.parent;
    const child = places.get(item) ?? WALL;
    if (item.kind === "group") {
      return { child, port: portsOf(tree, item)[side === "to" ? "entering" : "leaving"].of(link) };
    }
    if (item.kind === "value") return { child, port: 0 };
    const { inputs, outputs } = item.node;
    if (side === "from") return { child, port: outputs.length > MAX_PORTS ? 0 : link.value.index };
    if (link.kind === "body") return { child, port: -1 };
    const crowded = inputs.length - item.weights.length > MAX_PORTS && !styled;
    return { child, port: crowded ? 0 : link.position };
  };

  const linksByEnds = new Map<string, Link[]>();
  const wires: Wire[] = [];
  const add = (from: End, to: End, link: Link) => {
    const key = `${from.child} ${from.port} ${to.child} ${to.port}`;
    append(linksByEnds, key, link);
    const links = linksByEnds.get(key);
    if (links?.length === 1) wires.push({ from, to, links });
  };
  for (const link of traffic.entering) {
    add({ child: WALL, port: own.entering.of(link) }, endAt(link, "to"), link);
  }
  for (const link of traffic.inner) add(endAt(link, "from"), endAt(link, "to"), link);
  for (const link of traffic.leaving) {
    add(endAt(link, "from"), { child: WALL, port: own.leaving.of(link) }, link);
  }
  for (const one of wires) {
    if (one.links.every(({ kind }) => kind === "back")) one.isBack = true;
  }
  return { inPorts: own.entering.count, outPorts: own.leaving.count, wires };
}

/** The first link of a wire, which speaks for the rest. */
export const leadOf = (wire: Wire): Link => at(wire.links, 0);
