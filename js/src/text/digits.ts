/** Numbers as text: exact ones read back to the same bits, rounded ones are short. */

import type { NdArray } from "../protocol";

/** One entry of a tensor. `single` floats need only the digits that tell float32s apart. */
export type Element =
  | { kind: "bool"; value: boolean }
  | { kind: "integer"; value: number | bigint }
  | { kind: "float"; value: number; single: boolean }
  | { kind: "complex"; value: number; imaginary: number; single: boolean };

export function elementAt({ dtype, data }: NdArray, offset: number): Element {
  if (dtype.startsWith("complex")) {
    const [value, imaginary] = [Number(data[2 * offset]), Number(data[2 * offset + 1])];
    return { kind: "complex", value, imaginary, single: dtype === "complex64" };
  }
  const value = data[offset] ?? Number.NaN;
  if (dtype === "bool") return { kind: "bool", value: value !== 0 };
  if (dtype.includes("int")) return { kind: "integer", value };
  return { kind: "float", value: Number(value), single: dtype === "float32" };
}

/** The number that colours an element. A complex one counts by its magnitude. */
export function scalarOf(element: Element): number {
  if (element.kind !== "complex") return Number(element.value);
  const { value, imaginary } = element;
  return Number.isNaN(value) || Number.isNaN(imaginary) ? Number.NaN : Math.hypot(value, imaginary);
}

export function exactElement(element: Element): string {
  return elementText(element, exactFloat);
}

export function pythonLiteral(element: Element): string {
  const text = exactElement(element);
  if (!/NaN|Inf/.test(text)) return text;
  return `${element.kind}("${text.replaceAll(" ", "").toLowerCase()}")`;
}

/** The longest that a rounded float32 gets. */
export const ROUNDED_LENGTH = 9;

/** Floats are rounded to four digits, or three beside a long exponent. Integers never are. */
export function roundedElement(element: Element): string {
  return elementText(element, (value) => {
    const text = roundedFloat(value);
    return text.length > ROUNDED_LENGTH ? roundedFloat(value, 3) : text;
  });
}

function elementText(element: Element, float: (value: number, single: boolean) => string): string {
  switch (element.kind) {
    case "bool":
      return element.value ? "True" : "False";
    case "integer":
      return String(element.value);
    case "float":
      return float(element.value, element.single);
    case "complex": {
      const imaginary = float(element.imaginary, element.single);
      const sign = imaginary.startsWith("-") ? "" : "+";
      return `${float(element.value, element.single)}${sign}${imaginary}j`;
    }
  }
}

/** The fewest digits that read back as the same float, spelled as Python spells them. */
export function exactFloat(value: number, single = false): string {
  if (single && Number.isFinite(value) && value !== 0) {
    for (let digits = 1; digits <= 9; digits++) {
      const candidate = Number(value.toPrecision(digits));
      if (Math.fround(candidate) === value) return spelled(candidate);
    }
  }
  return spelled(value);
}

function spelled(value: number): string {
  if (Number.isNaN(value)) return "NaN";
  if (!Number.isFinite(value)) return value > 0 ? "Inf" : "-Inf";
  if (value === 0) return Object.is(value, -0) ? "-0.0" : "0.0";
  if (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e16) {
    return value.toExponential().replace(/e([+-])(\d)$/, "e$10$2");
  }
  return Number.isInteger(value) ? `${value}.0` : String(value);
}

/**
 * `digits` significant digits, or the whole part if that is longer. Trailing zeros go only where
 * nothing was lost, so that 2.0001 does not pass for 2.
 */
export function roundedFloat(value: number, digits = 4): string {
  if (!Number.isFinite(value) || value === 0) return spelled(value);
  const [mantissa = "", power] = value.toExponential(digits - 1).split("e");
  const exponent = Number(power);
  const rounded = Number(`${mantissa}e${exponent}`);
  const lossless = rounded === value || Math.fround(rounded) === value;
  if (exponent < -3 || exponent > 5) return `${lossless ? Number(mantissa) : mantissa}e${exponent}`;
  if (exponent >= digits - 1) return value.toFixed(0);
  return lossless ? spelled(rounded) : value.toPrecision(digits);
}
