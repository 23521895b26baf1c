/**
 * Redraws what an element shows as plain SVG. Tables become rectangles and text, so the file opens
 * in drawing programs too, and needs no style sheet, script or link.
 */

const SVG = "http://www.w3.org/2000/svg";
const MARGIN = 16;
const SHAPES = new Set("path rect circle ellipse line polyline polygon text".split(" "));
const GEOMETRY = "d x y dx dy width height rx ry cx cy r x1 y1 x2 y2 points".split(" ");
const STROKE = "stroke-width stroke-dasharray stroke-linecap stroke-linejoin vector-effect";
const PAINT = `${STROKE} fill-opacity stroke-opacity fill-rule paint-order`.split(" ");
const FONT = "font-family font-size font-weight font-style letter-spacing".split(" ");
const SVG_TEXT = [...FONT, "text-anchor", "dominant-baseline"];
/** XML has no way to write these. */
const UNWRITABLE = /(?![\t\n\r])\p{Cc}|\p{Cs}|[\ufffe\uffff]/gu;

type Attributes = Record<string, string | number>;

function add(parent: Element, tag: string, attributes: Attributes = {}): Element {
  const element = parent.appendChild(document.createElementNS(SVG, tag));
  for (const [name, value] of Object.entries(attributes)) {
    const text = typeof value === "number" ? `${Math.round(value * 100) / 100}` : value;
    if (text) element.setAttribute(name, text);
  }
  return element;
}

const styled = (style: CSSStyleDeclaration, names: readonly string[]): Attributes =>
  Object.fromEntries(names.map((name) => [name, style.getPropertyValue(name)]));

/** `leftOut` is a selector. */
export function snapshot(source: Element, { margin = MARGIN, leftOut = "" } = {}): SVGSVGElement {
  const { x, y, width, height } = source.getBoundingClientRect();
  const frame = new DOMRect(x - margin, y - margin, width + 2 * margin, height + 2 * margin);
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("width", `${Math.round(frame.width)}`);
  svg.setAttribute("height", `${Math.round(frame.height)}`);
  svg.setAttribute("viewBox", `${frame.x} ${frame.y} ${frame.width} ${frame.height}`);
  svg.setAttributeNS("http://www.w3.org/XML/1998/namespace", "xml:space", "preserve");
  new Painter(frame, leftOut).paint(source, svg);
  return svg;
}

class Painter {
  readonly #colors = new Map<string, string>();
  readonly #pixel = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  #clips = 0;

  constructor(
    private readonly frame: DOMRect,
    private readonly leftOut: string,
  ) {}

  paint(source: Element, svg: Element): void {
    const canvas = getComputedStyle(source).getPropertyValue("--gw-canvas");
    add(svg, "rect", { ...place(this.frame), fill: this.#color(canvas || "white") });
    const stack: [Node, Element][] = [[source, svg]];
    for (let top = stack.pop(); top; top = stack.pop()) {
      const [node, target] = top;
      if (node instanceof Text) this.#htmlText(node, target);
      if (!(node instanceof Element)) continue;
      const inner = this.#element(node, target);
      if (inner) for (const child of [...node.childNodes].reverse()) stack.push([child, inner]);
    }
  }

  /** Returns where its children go, or null if they are not to be drawn. */
  #element(element: Element, outer: Element): Element | null {
    if (this.leftOut && element.matches(this.leftOut)) return null;
    const style = getComputedStyle(element);
    if (style.display === "none" || style.opacity === "0") return null;
    if (["defs", "title", "style", "option"].includes(element.localName)) return null;
    const target = style.opacity === "1" ? outer : add(outer, "g", { opacity: style.opacity });
    const rect = element.getBoundingClientRect();
    const shown = style.visibility === "visible" && this.#inFrame(rect);
    if (element instanceof SVGGraphicsElement && SHAPES.has(element.localName)) {
      if (shown) this.#shape(element, style, target);
      return null;
    }
    // The drawing reaches beyond the canvas, under the panels around it.
    if (element.matches(".gw-drawing")) return this.#clipped(target, rect);
    if (element.matches("[data-key]") && !this.#inFrame(rect)) return null;
    if (!(element instanceof HTMLElement)) return target;
    if (shown) this.#box(element, style, rect, target);
    const overflows =
      element.scrollWidth > element.clientWidth || element.scrollHeight > element.clientHeight;
    return style.overflow === "visible" || !overflows ? target : this.#clipped(target, rect);
  }

  #clipped(target: Element, rect: DOMRect): Element {
    const id = `clip${this.#clips++}`;
    add(add(target, "clipPath", { id }), "rect", place(rect));
    return add(target, "g", { "clip-path": `url(#${id})` });
  }

  #inFrame({ left, right, top, bottom }: DOMRect): boolean {
    const { frame } = this;
    return right >= frame.left && left <= frame.right && bottom >= frame.top && top <= frame.bottom;
  }

  #shape(element: SVGGraphicsElement, style: CSSStyleDeclaration, target: Element): void {
    const [fill, stroke] = [this.#color(style.fill), this.#color(style.stroke)];
    const matrix = element.getScreenCTM();
    if (!matrix || (fill === "none" && stroke === "none")) return;
    const isText = element.localName === "text";
    const copy = add(target, element.localName, {
      ...this.#look(element, style, isText),
      transform: `matrix(${[matrix.a, matrix.b, matrix.c, matrix.d, matrix.e, matrix.f]})`,
    });
    for (const child of isText ? element.childNodes : []) {
      const text = (child.textContent ?? "").replace(UNWRITABLE, "\ufffd");
      if (!(child instanceof Element)) copy.append(text);
      else if (child.localName === "tspan") {
        add(copy, "tspan", this.#look(child, getComputedStyle(child), true)).append(text);
      }
    }
  }

  #look(element: Element, style: CSSStyleDeclaration, isText: boolean): Attributes {
    return {
      ...Object.fromEntries(GEOMETRY.map((name) => [name, element.getAttribute(name) ?? ""])),
      ...styled(style, isText ? SVG_TEXT : PAINT),
      ...(element.localName === "rect" && style.rx !== "auto" && { rx: style.rx }),
      fill: this.#color(style.fill),
      stroke: this.#color(style.stroke),
    };
  }

  #box(element: HTMLElement, style: CSSStyleDeclaration, rect: DOMRect, target: Element): void {
    const scale = scaleOf(element);
    const rx = (Number.parseFloat(style.borderTopLeftRadius) || 0) * scale;
    const fill = this.#color(style.backgroundColor);
    if (fill !== "none") add(target, "rect", { ...place(rect), rx, fill });
    if (element instanceof HTMLCanvasElement) {
      const sharp = style.imageRendering === "auto" ? "" : "image-rendering:pixelated";
      const look = { preserveAspectRatio: "none", style: sharp };
      add(target, "image", { ...place(rect), ...look, href: element.toDataURL() });
    }
    if (element instanceof HTMLInputElement || element instanceof HTMLSelectElement) {
      this.#field(element, style, rect, target);
    } else this.#ramp(style.backgroundImage, { ...place(rect), rx }, target);
    const { left, top, right, bottom } = rect;
    const borders = Object.entries({
      top: { x1: left, y1: top, x2: right, y2: top },
      right: { x1: right, y1: top, x2: right, y2: bottom },
      bottom: { x1: left, y1: bottom, x2: right, y2: bottom },
      left: { x1: left, y1: top, x2: left, y2: bottom },
    }).flatMap(([side, line]) => {
      const width = Number.parseFloat(style.getPropertyValue(`border-${side}-width`)) * scale;
      const stroke = width ? this.#color(style.getPropertyValue(`border-${side}-color`)) : "none";
      return stroke === "none" ? [] : { line, pen: { stroke, "stroke-width": width } };
    });
    if (rx && borders.length === 4) {
      add(target, "rect", { ...place(rect), ...borders[0]?.pen, rx, fill: "none" });
    } else for (const { line, pen } of borders) add(target, "line", { ...line, ...pen });
  }

  /** A colour scale: evenly spaced colours from left to right. */
  #ramp(css: string, box: Attributes, target: Element): void {
    const colors = /^linear-gradient\((90deg|to right), /.test(css) && css.match(/\w+\([^()]*\)/g);
    if (!colors || colors.length < 2) return;
    const id = `ramp${this.#clips++}`;
    const ramp = add(target, "linearGradient", { id });
    colors.forEach((color, at) => {
      add(ramp, "stop", { offset: at / (colors.length - 1), "stop-color": this.#color(color) });
    });
    add(target, "rect", { ...box, fill: `url(#${id})` });
  }

  /** The browser draws these itself, so they have no text or boxes to copy. */
  #field(
    field: HTMLInputElement | HTMLSelectElement,
    style: CSSStyleDeclaration,
    rect: DOMRect,
    target: Element,
  ): void {
    const y = rect.top + rect.height / 2;
    if (field instanceof HTMLInputElement && field.type === "range") {
      const share = (field.valueAsNumber - +field.min) / (+field.max - +field.min) || 0;
      const ink = this.#color(style.getPropertyValue("--gw-accent"));
      add(target, "line", { x1: rect.left, x2: rect.right, y1: y, y2: y, stroke: ink });
      add(target, "circle", {
        cx: rect.left + 7 + share * (rect.width - 14),
        cy: y,
        r: 5,
        fill: ink,
      });
      return;
    }
    const scale = scaleOf(field);
    const size = Number.parseFloat(style.fontSize) * scale;
    const text = field instanceof HTMLSelectElement ? field.selectedOptions[0]?.text : field.value;
    add(this.#clipped(target, rect), "text", {
      ...styled(style, FONT),
      "font-size": size,
      fill: this.#color(style.color),
      x: rect.left + Number.parseFloat(style.paddingLeft) * scale,
      y: y + size * 0.35,
    }).append((text ?? "").replace(UNWRITABLE, "\ufffd"));
  }

  #htmlText(text: Text, target: Element): void {
    const parent = text.parentElement;
    if (!(parent instanceof HTMLElement) || !text.data.trim()) return;
    const style = getComputedStyle(parent);
    if (style.visibility !== "visible") return;
    const size = Number.parseFloat(style.fontSize) * scaleOf(parent);
    for (const { rect, words } of linesOf(text)) {
      if (!this.#inFrame(rect)) continue;
      const shown = style.textTransform === "uppercase" ? words.toUpperCase() : words;
      add(target, "text", {
        ...styled(style, FONT),
        "font-size": size,
        "text-decoration": style.textDecorationLine,
        fill: this.#color(style.color),
        x: rect.left,
        y: rect.top + rect.height / 2 + size * 0.35,
      }).append(shown.replace(UNWRITABLE, "\ufffd"));
    }
  }

  /** In a notation that every reader of SVG knows, which `color-mix` results are not. */
  #color(css: string): string {
    const pixel = this.#pixel;
    if (css === "none" || css.startsWith("url") || !pixel) return "none";
    if (!this.#colors.has(css)) {
      pixel.clearRect(0, 0, 1, 1);
      pixel.fillStyle = css;
      pixel.fillRect(0, 0, 1, 1);
      const [r, g, b, alpha = 0] = pixel.getImageData(0, 0, 1, 1).data;
      const tinted = `rgba(${r},${g},${b},${(alpha / 255).toFixed(3)})`;
      this.#colors.set(css, alpha === 255 ? `rgb(${r},${g},${b})` : alpha ? tinted : "none");
    }
    return this.#colors.get(css) ?? "none";
  }
}

const place = ({ x, y, width, height }: DOMRect) => ({ x, y, width, height });

/** The zoom that an element is under, read from a large ancestor since `offsetWidth` is rounded. */
function scaleOf(element: HTMLElement): number {
  let large = element;
  while (large.offsetWidth < 100 && large.parentElement instanceof HTMLElement) {
    if (getComputedStyle(large).transform !== "none") break;
    large = large.parentElement;
  }
  return large.getBoundingClientRect().width / large.offsetWidth || 1;
}

/** A text as the browser broke it into lines. */
function linesOf(text: Text): { rect: DOMRect; words: string }[] {
  const range = document.createRange();
  range.selectNodeContents(text);
  const rects = range.getClientRects();
  if (rects.length < 2) return [...rects].map((rect) => ({ rect, words: text.data }));
  const lines: { rect: DOMRect; words: string }[] = [];
  let offset = 0;
  for (const character of text.data) {
    range.setStart(text, offset);
    offset += character.length;
    range.setEnd(text, offset);
    const rect = range.getBoundingClientRect();
    const line = lines.at(-1);
    if (line && rect.top < line.rect.top + line.rect.height / 2) line.words += character;
    else if (character !== "\n") lines.push({ rect, words: character });
  }
  return lines;
}
