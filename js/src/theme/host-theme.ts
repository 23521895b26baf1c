/** Finds out whether the page around a view is light or dark, and when that changes. */

export type Theme = "light" | "dark";

const MARKERS: Record<Theme, string> = {
  dark: `[data-jp-theme-light="false"], .vscode-dark, [data-vscode-theme-kind="vscode-high-contrast"],
    html[theme="dark"], body.dark, html.dark, [data-theme="dark"]`,
  light: `[data-jp-theme-light="true"], .vscode-light, .vscode-high-contrast-light,
    html[theme="light"], body.light, html.light, [data-theme="light"]`,
};

const THEME_ATTRIBUTES = ["class", "data-theme"];

/** The element and all around it, through shadow roots. */
function lineage(start: Element): Element[] {
  const found: Element[] = [];
  for (let node: Node | null = start; node; ) {
    if (node instanceof Element) found.push(node);
    node = node instanceof ShadowRoot ? node.host : node.parentNode;
  }
  return found;
}

function themeOfBackground(elements: Element[]): Theme | null {
  // Computed colours come in many notations; a canvas turns them all into bytes.
  const pixel = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  if (!pixel) return null;
  for (const element of elements) {
    pixel.clearRect(0, 0, 1, 1);
    pixel.fillStyle = getComputedStyle(element).backgroundColor;
    pixel.fillRect(0, 0, 1, 1);
    const [red = 0, green = 0, blue = 0, alpha = 0] = pixel.getImageData(0, 0, 1, 1).data;
    if (alpha > 200) return 0.3 * red + 0.59 * green + 0.11 * blue < 128 ? "dark" : "light";
  }
  return null;
}

function declaredTheme(elements: Element[]): Theme | null {
  for (const element of elements) {
    if (element.matches(MARKERS.dark)) return "dark";
    if (element.matches(MARKERS.light)) return "light";
  }
  return null;
}

/**
 * Reports the theme now and on every change. Returns a function that looks again, for when the
 * element has been attached or moved.
 */
export function followHostTheme(
  element: Element,
  report: (theme: Theme) => void,
  signal: AbortSignal,
): () => void {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const observer = new MutationObserver(look);
  function look() {
    if (signal.aborted) return;
    // A view that is not attached yet can still read the page's own markers.
    const around = lineage(element.isConnected ? element : document.body);
    observer.disconnect();
    for (const ancestor of around) {
      const isPage = ancestor === document.body || ancestor === document.documentElement;
      observer.observe(
        ancestor,
        isPage ? { attributes: true } : { attributeFilter: THEME_ATTRIBUTES },
      );
    }
    report(
      declaredTheme(around) ??
        themeOfBackground(around) ??
        (prefersDark.matches ? "dark" : "light"),
    );
  }
  prefersDark.addEventListener("change", look, { signal });
  signal.addEventListener("abort", () => observer.disconnect());
  look();
  return look;
}
