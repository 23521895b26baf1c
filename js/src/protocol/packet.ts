/** The container of everything that Python sends: gzip of a JSON header and a binary body. */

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

export async function unpack<Header>(bytes: Bytes): Promise<Packet<Header>> {
  const buffer = await gunzip(bytes).arrayBuffer();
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
