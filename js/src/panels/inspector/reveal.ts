/** Room for a picture with its controls and its readout. */
const WANTED_HEIGHT = 340;

/** Unlike `scrollIntoView`, this never moves the notebook around the inspector. */
export function revealInInspector(element: HTMLElement | null): void {
  const panel = element?.closest("[data-inspector]");
  const header = panel?.querySelector("header");
  if (!element || !panel || !header) return;
  const { top } = element.getBoundingClientRect();
  const hidden = top + WANTED_HEIGHT - panel.getBoundingClientRect().bottom;
  const room = top - header.getBoundingClientRect().bottom - 8;
  if (hidden > 0 && room > 0) panel.scrollBy(0, Math.min(hidden, room));
}
