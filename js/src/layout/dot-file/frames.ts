/** The colours of a DOT file's clusters. Graphviz resolves them: it knows more names than CSS. */

import type { GroupItem, Item, Tree } from "../../graph";
import type { Engine } from "../engine/engine";
import type { FrameColors, Mark } from "../scene";
import { quoted } from "./dot";
import { type Drawn, draw } from "./marks";

export type Frames = ReadonlyMap<Item, FrameColors>;

const known = new WeakMap<Tree, Frames>();
const NONE: FrameColors = { fill: null, stroke: null, title: null };

function written({ cluster }: GroupItem) {
  const text = (name: string) => {
    const value = cluster?.dot?.[name];
    return typeof value === "string" ? value : undefined;
  };
  const filled = /filled|striped|radial/.test(text("style") ?? "");
  return {
    scheme: text("colorscheme") ?? "",
    fill: filled
      ? (text("fillcolor") ?? text("color") ?? text("bgcolor") ?? "lightgrey")
      : text("bgcolor"),
    stroke: text("pencolor") ?? text("color"),
    title: text("fontcolor"),
  };
}

export async function framesOf(tree: Tree, engine: Engine, signal: AbortSignal): Promise<Frames> {
  const found = known.get(tree);
  if (found) return found;
  // One node for each colour, whose fill is read back.
  const swatches = new Map<string, number>();
  const swatch = (color: string | undefined, scheme: string) => {
    if (!color) return -1;
    const attrs = `fillcolor=${quoted(color)},colorscheme=${quoted(scheme)}`;
    if (!swatches.has(attrs)) swatches.set(attrs, swatches.size);
    return swatches.get(attrs) ?? -1;
  };
  const wanted = tree.groups.map(written).map(({ scheme, fill, stroke, title }) => {
    return [fill, stroke, title].map((color) => swatch(color, scheme));
  });
  const colors = await resolve([...swatches.keys()], engine, signal);

  const frames = new Map<Item, FrameColors>();
  tree.groups.forEach((group, index) => {
    const [fill = null, stroke = null, title = null] = (wanted[index] ?? []).map((n) => colors[n]);
    const around = (group.parent && frames.get(group.parent)) ?? NONE;
    frames.set(group, { fill: fill ?? around.fill, stroke, title });
  });
  known.set(tree, frames);
  return frames;
}

async function resolve(swatches: string[], engine: Engine, signal: AbortSignal) {
  if (!swatches.length) return [];
  const nodes = swatches.map((attrs, index) => `${index}[${attrs}]`).join("\n");
  const dot = `graph{node[shape=box,style=filled,label=""]\n${nodes}}`;
  const { output } = await engine.render({ dot, format: "json" }, signal);
  const { objects }: { objects: Drawn[] } = JSON.parse(output.replace(/\p{Cc}/gu, " "));
  return objects.map(({ _draw_ }) => {
    const [box] = draw([_draw_], (x, y) => ({ x, y })).marks;
    return box?.kind === "path" ? box.fill : null;
  });
}

/** Notes on marks the fills of the groups that they lie in or pass through. */
export function grounded(
  marks: readonly Mark[] | null,
  groups: Iterable<Item | null>,
  frames: Frames,
): readonly Mark[] | null {
  const grounds = [
    ...new Set([...groups].map((group) => (group && frames.get(group)?.fill) ?? null)),
  ];
  return marks && grounds.some(Boolean) ? marks.map((mark) => ({ ...mark, grounds })) : marks;
}
