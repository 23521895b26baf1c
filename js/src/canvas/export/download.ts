/** Hands an SVG to the browser as a download, as it is or as a PNG. */

/** Pixels of a PNG for each pixel of the page. */
const PNG_SCALE = 2;
/** Browsers refuse larger canvases, so a larger picture is scaled down. */
const MAX_PNG_SIDE = 32_000;
const MAX_PNG_PIXELS = 100e6;
/** A browser may start to read a download only after the user has answered its dialog. */
const URL_LIFETIME_MS = 60_000;

export async function downloadPicture(
  svg: SVGSVGElement,
  format: "svg" | "png",
  name: string,
): Promise<void> {
  const file =
    format === "svg"
      ? new Blob([textOf(svg)], { type: "image/svg+xml" })
      : await rasterized(await decodedImage(svg), PNG_SCALE);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(file);
  link.download = `${name}.${format}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), URL_LIFETIME_MS);
}

const textOf = (svg: Element) => new XMLSerializer().serializeToString(svg);

export async function decodedImage(svg: Element): Promise<HTMLImageElement> {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(textOf(svg))}`;
  await image.decode();
  return image;
}

export function rasterized(image: HTMLImageElement, wantedScale: number): Promise<Blob> {
  const { width, height } = image;
  const scale = Math.min(
    wantedScale,
    MAX_PNG_SIDE / Math.max(width, height),
    Math.sqrt(MAX_PNG_PIXELS / (width * height)),
  );
  const canvas = new OffscreenCanvas(Math.ceil(width * scale), Math.ceil(height * scale));
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: "image/png" });
}
