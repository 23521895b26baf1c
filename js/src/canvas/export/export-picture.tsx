/** Saves the whole picture, including what is out of view. */

import { render } from "preact";
import { FONT_FAMILY } from "../boxes/text-width";
import { countBoxes, partsOf } from "../drawing/culling";
import { Drawing } from "../drawing/drawing";
import type { Stage } from "../stage";
import { downloadPicture } from "./download";

const MOST_BOXES = 10_000;

/** `view` lends its theme. Rejects with a message for the user. */
export async function exportPicture(stage: Stage, view: Element, format: "svg" | "png") {
  const scene = stage.picture.peek()?.scene;
  if (!scene) return;
  if (countBoxes(scene, MOST_BOXES) > MOST_BOXES) {
    throw new Error(`A download holds at most ${MOST_BOXES} boxes. Fold some clusters first.`);
  }
  const holder = view.appendChild(document.createElement("div"));
  holder.className = "gw-unseen";
  try {
    render(
      <svg class="gw-drawing" font-family={FONT_FAMILY} aria-hidden="true">
        <g class="gw-viewport">
          <Drawing stage={stage} parts={partsOf(scene, null)} bare={false} />
        </g>
      </svg>,
      holder,
    );
    const drawing = holder.querySelector("g") as SVGGElement;
    await downloadPicture(drawing, format, scene.tree.graph.name || "graph");
  } finally {
    render(null, holder);
    holder.remove();
  }
}
