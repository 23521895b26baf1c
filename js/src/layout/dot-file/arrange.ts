/** Lets Graphviz place and draw one group of a DOT file, and fits the result into its frame. */

import { at, groupBy } from "../../graph/collections";
import { type End, WALL } from "../../graph/wiring";
import type { Engine } from "../engine/engine";
import type { Arrangement, Plan, PortOffsets } from "../plan";
import { isReversed, isVertical, PADDING, TITLE_CLEARANCE } from "../plan";
import type { Point, Rect, Size } from "../scene";
import { authored, FIDELITIES, type StyledGroup, styledDot } from "./dot";
import { type Drawn, distance, draw, numbers, type Place } from "./marks";
import { endInside } from "./overlaps";
import { middleOf, rimOf, route, straight } from "./routes";

export interface StyledArrangement extends Arrangement {
  /** By cluster of the group's `nesting`. */
  clusters: readonly Rect[];
}

type Picture = Drawn & { objects?: Drawn[]; edges?: Drawn[] };

/** Graphviz aims some edges within a rank at empty space. */
const MAX_MISS = 2;
const LABEL_ERROR = /^in label of node (.*)/;
const LAYOUT_ERROR = /^trouble in|^install_in_rank|^lost .* edge/;

export async function arrangeStyled(
  styled: StyledGroup,
  engine: Engine,
  signal: AbortSignal,
): Promise<StyledArrangement> {
  let failure: unknown;
  // A nested picture has a better fallback: one group at a time.
  for (const fidelity of styled.nesting ? FIDELITIES.slice(0, 1) : FIDELITIES) {
    try {
      const render = (unlabelled: readonly string[]) =>
        engine.render({ dot: styledDot(styled, fidelity, unlabelled), format: "json" }, signal);
      const first = await render([]);
      const unreadable = first.errors.flatMap((message) => message.match(LABEL_ERROR)?.[1] ?? []);
      const { output, errors } = unreadable.length ? await render(unreadable) : first;
      const spoiled = errors.some((message) => LAYOUT_ERROR.test(message));
      if (!spoiled || fidelity === "plain") return arrange(styled, parse(output));
    } catch (error) {
      signal.throwIfAborted();
      failure = error;
    }
  }
  throw failure;
}

/** Graphviz leaves some control characters of a label unescaped. */
function parse(output: string): Picture {
  return JSON.parse(output.replace(/\p{Cc}/gu, " "));
}

function arrange(styled: StyledGroup, picture: Picture): StyledArrangement {
  const { plan, group, request, nesting } = styled;
  const byId = new Map(
    [...(picture.objects ?? []), ...(picture.edges ?? [])].map((o) => [o.id, o]),
  );
  const find = (id: string): Drawn => {
    const found = byId.get(id);
    if (!found) throw new Error("Graphviz left out a node or an edge");
    return found;
  };
  const portsAt = (side: string, count: number) =>
    Array.from({ length: count }, (_, port) => numbers(find(`${side}${port}`).pos));
  const entering = portsAt("i", plan.inPorts);
  const leaving = portsAt("o", plan.outPorts);
  const { size, place } = fitFrame(plan, picture, plan.direction === "TB" ? entering : leaving);
  const across = isVertical(plan.direction) ? "x" : "y";
  const offsets = (points: [number, number][]) => points.map((pair) => place(...pair)[across]);
  const ports = { entering: offsets(entering), leaving: offsets(leaving) };

  const ends = plan.wires.flatMap(({ from, to }, wire) => [
    { wire, side: "t" as const, part: from.child },
    { wire, side: "h" as const, part: to.child },
  ]);
  const endsByPart = groupBy(ends, ({ part }) => part);
  const places = plan.parts.map((part, index) => {
    const drawn = find(`n${index}`);
    const own = authored(at(group.children, index), request);
    const width = own ? Number(drawn.width) * 72 : part.width;
    const height = own ? Number(drawn.height) * 72 : part.height;
    const middle = place(...numbers(drawn.pos));
    const [x, y] = [middle.x - width / 2, middle.y - height / 2];
    const inBox: Place = (a, b) => ({ x: place(a, b).x - x, y: place(a, b).y - y });
    const marks = own && draw([drawn._draw_, drawn._ldraw_], inBox).marks;
    for (const { wire, side } of endsByPart.get(index) ?? []) {
      marks?.push(...endInside(drawn, find(`e${wire}`), side, inBox));
    }
    return { x, y, width, height, marks };
  });

  /** The exact point where a piece must meet the next; null where the edge ends. */
  const joint = (end: End, side: keyof PortOffsets): Point | null => {
    if (end.child === WALL) {
      const own = side === "entering" ? "leaving" : "entering";
      return onWall({ x: 0, y: 0, ...size }, at(ports[own], end.port), own, plan);
    }
    const inner = at(plan.parts, end.child).ports;
    return inner && onWall(at(places, end.child), at(inner[side], end.port), side, plan);
  };
  const clusters = (nesting?.clusters ?? []).map((_, index) => {
    const [left = 0, bottom = 0, right = 0, top = 0]: number[] = numbers(find(`c${index}`).bb);
    return { ...place(left, top), width: right - left, height: top - bottom };
  });
  const reaches = ({ child }: End, point: Point, clip = -1) =>
    child === WALL || distance(clusters[clip] ?? at(places, child), point) <= MAX_MISS;
  const routes = plan.wires.map(({ from, to }, wire) => {
    const [start, end] = [joint(from, "leaving"), joint(to, "entering")];
    const drawn = find(`e${wire}`);
    const routed = drawn.pos ? route(drawn, place, start, end) : null;
    const { ltail, lhead } = nesting?.clipped[wire] ?? {};
    if (routed && reaches(from, routed.start, ltail) && reaches(to, routed.end, lhead))
      return routed;
    const aim = (end: End) => middleOf(at(places, end.child));
    return straight(
      start ?? rimOf(at(places, from.child), end ?? aim(to)),
      end ?? rimOf(at(places, to.child), start ?? aim(from)),
      drawn._hdraw_ !== undefined,
    );
  });
  const caption = draw([picture._ldraw_], place).marks;
  return { ...size, places, clusters, routes, ports, marks: caption.length ? caption : null };
}

function onWall(box: Rect, offset: number, side: keyof PortOffsets, { direction }: Plan): Point {
  const far = (side === "leaving") !== isReversed(direction);
  return isVertical(direction)
    ? { x: box.x + offset, y: box.y + (far ? box.height : 0) }
    : { x: box.x + (far ? box.width : 0), y: box.y + offset };
}

/** `topPorts` are those on the title's wall, if the flow is vertical. */
function fitFrame({ header, direction }: Plan, picture: Picture, topPorts: [number, number][]) {
  const [left = 0, bottom = 0, right = 0, top = 0]: number[] = numbers(picture.bb);
  const padding = header ? PADDING : 4;
  const spare = header ? (header.width - (right - left)) / 2 : 0;
  const after = Math.max(padding, spare);
  let before = after;
  const ported = isVertical(direction) && topPorts.length > 0;
  for (const [x] of ported ? topPorts : []) {
    before = Math.max(before, (header?.width ?? 0) + TITLE_CLEARANCE - (x - left));
  }
  const above = header ? header.height + (ported ? 0 : PADDING / 2) : padding;
  const size: Size = {
    width: Math.ceil(before + right - left + after),
    height: Math.ceil(above + top - bottom + padding),
  };
  const place: Place = (x, y) => ({ x: x - left + before, y: top - y + above });
  return { size, place };
}
