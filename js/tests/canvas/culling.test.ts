import fc from "fast-check";
import { expect, test } from "vitest";
import { holding, overlaps, revealing, visibleRect } from "../../src/canvas/camera/geometry";
import { countBoxes, type Parts, partsOf } from "../../src/canvas/drawing/culling";
import { endOf, itemBeside } from "../../src/canvas/input/reading-order";
import { allKeys } from "../../src/graph";
import { LEGIBLE, locate } from "../../src/layout";
import { newComposer, requestFor, treeOf } from "../layout/checks";
import { transformer } from "../layout/graphs";

const tree = treeOf(transformer(200));
const scene = await newComposer().composer.layout(
  requestFor(tree, { open: new Set(allKeys(tree)) }),
);
const whole = partsOf(scene, null);
const keysOf = (boxes: Parts["cards"]) => boxes.map(({ box }) => box.item.key).sort();
const share = fc.double({ min: 0, max: 1, noNaN: true });
const pane = { width: 800, height: 500 };

test("the whole scene has each box where the layout put it", () => {
  expect(whole.cards.length + whole.frames.length).toBe(countBoxes(scene, Infinity));
  for (const { box, ...rect } of whole.cards.slice(-50))
    expect(rect).toEqual(locate(scene, box.item));
});

test("a window holds exactly the boxes and edges that touch it", () => {
  const pieces = whole.edges.flatMap(({ pieces, x, y }) =>
    pieces.map(({ bounds }) => ({ ...bounds, x: bounds.x + x, y: bounds.y + y })),
  );
  const property = fc.property(share, share, (across, down) => {
    const window = { x: across * scene.width - 400, y: down * scene.height, ...pane, k: 1 };
    const { cards, edges } = partsOf(scene, window);
    expect(keysOf(cards)).toEqual(keysOf(whole.cards.filter((card) => overlaps(card, window))));
    expect(edges.flatMap(({ pieces }) => pieces).length).toBe(
      pieces.filter((bounds) => overlaps(bounds, window)).length,
    );
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});

test("from afar, small open groups are drawn as blocks", () => {
  const { cards, frames } = partsOf(scene, { ...locate(scene, tree.root), k: 500 / scene.height });
  expect(cards.length + frames.length).toBeLessThan(whole.cards.length / 10);
  expect(cards.some(({ box }) => box.inside)).toBe(true);
});

test("revealing shows any box whole and legible, and then stays put", () => {
  const property = fc.property(fc.nat(whole.cards.length - 1), share, (index, zoom) => {
    const card = whole.cards[index];
    const camera = revealing({ x: 0, y: 0, k: 0.01 + 3 * zoom }, card, scene, pane);
    const seen = visibleRect(camera, pane);
    expect(camera.k).toBeGreaterThanOrEqual(LEGIBLE);
    expect(Math.min(card.x - seen.x, card.y - seen.y)).toBeGreaterThan(0);
    expect(card.x + card.width).toBeLessThan(seen.x + seen.width);
    expect(card.y + card.height).toBeLessThan(seen.y + seen.height);
    expect(revealing(camera, card, scene, pane).y).toBeCloseTo(camera.y);
  });
  fc.assert(property, { seed: 1 });
});

test("a box that opens keeps its title line under the pointer", () => {
  const before = { x: 100, y: 100, width: 200, height: 50 };
  const after = { x: 20, y: 130, width: 800, height: 900 };
  const { x, y, k } = holding({ x: 5, y: 7, k: 2 }, before, after, { x: 150, y: 110 }, 28);
  expect([(305 - x) / k, (227 - y) / k]).toEqual([20 + 200, 130 + 10]);
});

test("the arrows visit every box once, and the same way back", async () => {
  const small = treeOf(transformer(3));
  const open = new Set(allKeys(small));
  const shown = await newComposer().composer.layout(requestFor(small, { open }));
  const walk = (step: 1 | -1) => {
    const keys: string[] = [];
    let item = endOf(shown, step > 0 ? -1 : 1);
    for (; item; item = itemBeside(shown, item, step)) keys.push(item.key);
    return keys;
  };
  const { cards, frames } = partsOf(shown, null);
  expect(walk(1).sort()).toEqual(keysOf([...cards, ...frames]));
  expect(walk(-1).reverse()).toEqual(walk(1));
});
