/** The container of everything that Python sends: gzip of a JSON header and a binary body. */

import { nextTask } from "./steps";

const PIECE_BYTES = 1 << 20;

export type Bytes = ArrayBuffer | ArrayBufferView;

export interface Packet<Header> {
  header: Header;
  /** Starts on a multiple of eight within its buffer. */
  body: Uint8Array;
}

export function asBytes(bytes: Bytes): Uint8Array {
  return ArrayBuffer.isView(bytes)
    ? new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength)
    : new Uint8Array(bytes);
}

function gunzip(bytes: Bytes): Response {
  const packed = new Response(asBytes(bytes) as Uint8Array<ArrayBuffer>);
  return new Response(packed.body?.pipeThrough(new DecompressionStream("gzip")));
}

export function gunzipText(bytes: Bytes): Promise<string> {
  return gunzip(bytes).text();
}

/** Piece by piece, with pauses: the numbers of a long run would freeze the page for a second. */
async function inflated(bytes: Bytes): Promise<ArrayBuffer> {
  const packed = asBytes(bytes);
  if (packed.length <= PIECE_BYTES) return gunzip(packed).arrayBuffer();
  let at = 0;
  const pieces = new ReadableStream({
    async pull(controller) {
      await nextTask();
      controller.enqueue(packed.subarray(at, at + PIECE_BYTES));
      at += PIECE_BYTES;
      if (at >= packed.length) controller.close();
    },
  });
  // A gzip file ends with the size of its contents.
  const size = new DataView(packed.slice(-4).buffer).getUint32(0, true);
  const whole = new Uint8Array(size);
  let filled = 0;
  await pieces.pipeThrough(new DecompressionStream("gzip")).pipeTo(
    new WritableStream({
      write(piece) {
        whole.set(piece, filled);
        filled += piece.length;
      },
    }),
  );
  return whole.buffer;
}

export async function unpack<Header>(bytes: Bytes): Promise<Packet<Header>> {
  const buffer = await inflated(bytes);
  const length = new DataView(buffer).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)));
  return { header, body: new Uint8Array(buffer, 4 + length) };
}

/** Indexes a list that Python filled, where a gap means that the two sides disagree. */
export function entry<T>(list: ArrayLike<T>, index: number): T {
  const item = list[index];
  if (item === undefined) throw new Error("The page and the Python package differ in version.");
  return item;
}

/** NaN and the infinities arrive as text. */
export type WireFloat = number | string;

export function readFloat(number: WireFloat | null): number | null {
  return number === null ? null : Number(number);
}
