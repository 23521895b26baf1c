/** The order in which a scene's boxes are read: along the flow, each open group before its inside. */

import { ancestors, type Item } from "../../graph";
import type { Box, Level, Scene } from "../../layout";
import { centreOf } from "../camera/geometry";

function inOrder({ direction }: Scene, { boxes }: Level): Box[] {
  const [along, across] = direction.includes("T") ? (["y", "x"] as const) : (["x", "y"] as const);
  const sign = direction === "TB" || direction === "LR" ? 1 : -1;
  const rank = (box: Box) => Math.round(centreOf(box)[along]) * sign;
  return boxes.toSorted((a, b) => rank(a) - rank(b) || a[across] - b[across]);
}

function lastWithin(scene: Scene, outer: Box | undefined): Item | undefined {
  let box = outer;
  while (box?.inside?.boxes.length) box = inOrder(scene, box.inside).at(-1);
  return box?.item;
}

/** The first box for -1, the last for 1. */
export function endOf(scene: Scene, side: 1 | -1): Item | undefined {
  const boxes = inOrder(scene, scene.root);
  return side < 0 ? boxes[0]?.item : lastWithin(scene, boxes.at(-1));
}

/** The box after a visible item, or before it. */
export function itemBeside(scene: Scene, item: Item, step: 1 | -1): Item | undefined {
  const trail: { boxes: Box[]; at: number }[] = [];
  let level: Level | null = scene.root;
  for (const member of [...ancestors(item), item]) {
    if (!level) break;
    const boxes: Box[] = inOrder(scene, level);
    const own: Box | undefined = level.boxes[level.group.children.indexOf(member)];
    trail.unshift({ boxes, at: own ? boxes.indexOf(own) : -1 });
    level = own?.inside ?? null;
  }
  const [inner, outer] = trail;
  if (step < 0)
    return lastWithin(scene, inner?.boxes[inner.at - 1]) ?? outer?.boxes[outer.at]?.item;
  if (level) trail.unshift({ boxes: inOrder(scene, level), at: -1 });
  return trail.map(({ boxes, at }) => boxes[at + 1]).find(Boolean)?.item;
}
