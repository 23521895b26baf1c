/** Recognizes a container of like blocks. */

import type { GraphNode } from "../protocol";
import type { GroupItem } from "./items";
import { nodesIn } from "./visibility";

/** Classes that say nothing about what a block does. */
const CONTAINER_CLASS = /^(Sequential|SequentialCell|(Module|Layer|Cell)(List|Dict))$/;

export function repeatOf(group: GroupItem): GroupItem["repeat"] {
  const blocks: GroupItem[] = [];
  for (const child of group.children) {
    if (child.kind === "value") continue;
    if (child.kind === "node" || !child.cluster || child.cluster.isBody) return null;
    blocks.push(child);
  }
  const [first, ...rest] = blocks;
  if (!first?.size || !rest.length) return null;
  const name = first.cluster?.className ?? null;
  if (rest.some((block) => block.cluster?.className !== name)) return null;
  if (name === null || CONTAINER_CLASS.test(name)) {
    if (rest.some((block) => block.size !== first.size)) return null;
    const model = structureOf(first);
    if (rest.some((block) => structureOf(block) !== model)) return null;
  }
  return { count: blocks.length, name: name ?? "block" };
}

/** The ops in order, each with the places of its inputs. Compared whole, not by hash. */
function structureOf(block: GroupItem): string {
  const nodes = nodesIn(block);
  const places = new Map<GraphNode, number>(nodes.map((node, place) => [node, place]));
  return JSON.stringify(
    nodes.map((node) => [
      node.op,
      node.inputs.map((value) => [places.get(value.producer) ?? -1, value.index]),
    ]),
  );
}
