/** Puts the style sheets where a view can see them. */

import edgeStyles from "./canvas/edges.css";
import emphasisStyles from "./canvas/emphasis.css";
import pictureStyles from "./canvas/picture.css";
import { panelStyles } from "./panels";
import overlayStyles from "./panels/shell/overlays.css";
import shellStyles from "./panels/shell/shell.css";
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

/** A view that is not attached yet may end up in a shadow root, so it too gets its own. */
export function addStyles(element: HTMLElement, lifetime: AbortSignal): void {
  if (element.getRootNode() === document) {
    addSharedStyles();
    return;
  }
  const style = Object.assign(document.createElement("style"), { textContent: STYLES });
  element.append(style);
  lifetime.addEventListener("abort", () => style.remove());
}
