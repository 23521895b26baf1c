import { ancestors, type Item } from "../graph";
import type { Level, Rect, Scene } from "./scene";

/** Where in the scene an item is, or else the folded group that hides it. */
export function locate(scene: Scene, item: Item): Rect {
  let rect: Rect = { x: 0, y: 0, width: scene.width, height: scene.height };
  let level: Level | null = scene.root;
  for (const step of [...ancestors(item), item]) {
    const box: Level["boxes"][number] | undefined =
      level?.boxes[level.group.children.indexOf(step)];
    if (!box) break;
    rect = { x: rect.x + box.x, y: rect.y + box.y, width: box.width, height: box.height };
    level = box.inside;
  }
  return rect;
}
