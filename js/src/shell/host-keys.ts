const SUPPRESS = "data-lm-suppress-shortcuts";

/** Saving, and VS Code's command palette. Neither can change a cell. */
function isForHost({ key, ctrlKey, metaKey }: KeyboardEvent): boolean {
  return key === "F1" || ((ctrlKey || metaKey) && /^[sp]$/i.test(key));
}

/** Keeps keys that are pressed in the view from the notebook, where they would edit cells. */
export function shieldHostFromKeys(view: HTMLElement, signal: AbortSignal): void {
  view.setAttribute(SUPPRESS, "true");
  function onKeyDown(event: KeyboardEvent) {
    if (!isForHost(event)) return event.stopPropagation();
    // JupyterLab reads the attribute when the event arrives at the document.
    view.removeAttribute(SUPPRESS);
    setTimeout(() => view.setAttribute(SUPPRESS, "true"));
  }
  view.addEventListener("keydown", onKeyDown, { signal });
}
