import { elementAt, exactElement, ROUNDED_LENGTH } from "../../text/digits";
import { momentText, product } from "../../text/quantities";
import type { TensorSource } from "./sources";

/** In characters. Known before the elements are, so that columns keep their width. */
export function longestText(
  { dtype, summary }: TensorSource,
  count: number,
  allDigits: boolean,
): number {
  const { preview, stats } = summary ?? {};
  if (dtype === "bool") return "False".length;
  if (dtype?.includes("int")) {
    if (!stats) return 20;
    return Math.max(
      3,
      ...(["min", "max"] as const).map((end) => momentText(stats, end, dtype).short.length),
    );
  }
  if (allDigits && preview && product(preview.shape) === count) {
    const lengths = Array.from(
      { length: count },
      (_, at) => exactElement(elementAt(preview, at)).length,
    );
    return Math.max(4, ...lengths);
  }
  const single = dtype === "float32" || dtype === "complex64";
  const real = allDigits ? (single ? 15 : 24) : ROUNDED_LENGTH + Number(dtype === "float64");
  return dtype?.startsWith("complex") ? 2 * real + 1 : real;
}
