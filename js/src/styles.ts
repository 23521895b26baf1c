/** Puts the style sheets where a view can see them. */

import edgeStyles from "./canvas/drawing/edges.css";
import emphasisStyles from "./canvas/drawing/emphasis.css";
import pictureStyles from "./canvas/drawing/picture.css";
import problemStyles from "./canvas/drawing/problems.css";
import { panelStyles } from "./panels";
import overlayStyles from "./shell/overlays.css";
import shellStyles from "./shell/shell.css";
import baseStyles from "./theme/base.css";
import tokens from "./theme/tokens.css";

const STYLES = [
  tokens,
  baseStyles,
  shellStyles,
  overlayStyles,
  pictureStyles,
  edgeStyles,
  emphasisStyles,
  problemStyles,
  panelStyles,
].join("");
const SHARED_ID = "graphwidget-styles";

/** A new sheet makes the browser style the whole notebook again, so views share one. */
export function addSharedStyles(): void {
  const style =
    document.getElementById(SHARED_ID) ??
    document.head.appendChild(Object.assign(document.createElement("style"), { id: SHARED_ID }));
  if (style.textContent !== STYLES) style.textContent = STYLES;
}

/**
 * A view outside the document's own tree gets its own sheet. Returns a function that looks again,
 * since a host may move a view into a shadow root.
 */
export function addStyles(view: HTMLElement, lifetime: AbortSignal): () => void {
  const own = Object.assign(document.createElement("style"), { textContent: STYLES });
  lifetime.addEventListener("abort", () => own.remove());
  function look() {
    const root = view.getRootNode();
    if (root === document) addSharedStyles();
    else if (own.getRootNode() !== root) view.before(own);
  }
  look();
  return look;
}
