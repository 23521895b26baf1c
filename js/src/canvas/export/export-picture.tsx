/** Saves the whole picture as a figure: without controls, and with a legend below it. */

import { type ComponentChildren, render } from "preact";
import { FONT_FAMILY } from "../boxes/text-width";
import { countBoxes, partsOf } from "../drawing/culling";
import { Drawing } from "../drawing/drawing";
import type { Stage } from "../stage";
import { downloadPicture } from "./download";
import { snapshot } from "./to-svg";

const MOST_BOXES = 10_000;
/** Room for the outer half of a border, and for a selection's ring. */
const BLEED = 4;
const CONTROLS = '.gw-glyph, .gw-tables button:has(svg), [data-badge="dropped"]';

/** `view` lends its theme. Rejects with a message for the user. */
export async function exportPicture(
  stage: Stage,
  view: Element,
  format: "svg" | "png",
  legend: ComponentChildren,
) {
  const scene = stage.picture.peek()?.scene;
  if (!scene) return;
  if (countBoxes(scene, MOST_BOXES) > MOST_BOXES) {
    throw new Error(`A download holds at most ${MOST_BOXES} boxes. Fold some clusters first.`);
  }
  const holder = view.appendChild(document.createElement("div"));
  holder.className = "gw-unseen";
  try {
    render(
      <div class="gw-figure">
        <svg class="gw-drawing" font-family={FONT_FAMILY} aria-hidden="true">
          <Drawing stage={stage} parts={partsOf(scene, null)} bare={false} />
        </svg>
        {legend}
      </div>,
      holder,
    );
    fitToContent(holder.querySelector("svg") as SVGSVGElement);
    const figure = snapshot(holder.firstElementChild as Element, { leftOut: CONTROLS });
    await downloadPicture(figure, format, scene.tree.graph.name || "graph");
  } finally {
    render(null, holder);
    holder.remove();
  }
}

/** Badges and a DOT file's labels may reach beyond the scene's own size. */
function fitToContent(svg: SVGSVGElement): void {
  const box = svg.getBBox();
  const [width, height] = [box.width, box.height].map((side) => Math.ceil(side) + 2 * BLEED);
  svg.setAttribute("viewBox", `${box.x - BLEED} ${box.y - BLEED} ${width} ${height}`);
  Object.assign(svg.style, { width: `${width}px`, height: `${height}px` });
}
