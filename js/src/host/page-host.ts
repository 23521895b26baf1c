/** The host of an exported page, which carries its own data. The mirror of view/page.py. */

import { signal } from "@preact/signals";
import type { Profile, Settings, TensorAddress } from "../protocol";
import { readWindow } from "../protocol/arrays";
import { gunzipText, type Packet, unpack } from "../protocol/packet";
import { Frames } from "./frames";
import type { Host } from "./host";
import { assignSettings, settingsSignals } from "./settings-signals";

/** Every packet is in base64. */
export interface PageData {
  settings: Settings;
  numbers: string;
  steps: string[];
  packets: Record<string, string>;
  tensors: string;
  engine: string;
  /** By step, or under "" for a graph that is no step. */
  graphNames: Record<string, string | null>;
}

type TensorIndex = Record<
  string,
  { dtype: string; shape: number[]; start: number; profile: Profile }
>;

function fromBase64(text: string): Uint8Array {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

export function pageHost(data: PageData): Host {
  const settings = settingsSignals((name) => data.settings[name]);
  const frames = new Frames(settings.step);
  void frames.receive({
    numbers: fromBase64(data.numbers),
    steps: data.steps,
    packets: new Map(Object.entries(data.packets).map(([key, text]) => [key, fromBase64(text)])),
  });

  let tensors: Promise<Packet<TensorIndex>> | undefined;
  async function find({ row, part, side }: TensorAddress, abort: AbortSignal) {
    const step = frames.shown.peek()?.numbers.step ?? "";
    tensors ??= unpack<TensorIndex>(fromBase64(data.tensors));
    const { header, body } = await tensors;
    abort.throwIfAborted();
    const found = header[`${step}/${side ?? "b"}/${row}/${part}`];
    if (!found) throw new Error("This page holds only a preview of these numbers.");
    return { ...found, bytes: body.subarray(found.start) };
  }

  return {
    settings: { ...settings, _custom_colors: frames.colors(settings._custom_colors) },
    isBehind: () => false,
    update: (patch) => assignSettings(settings, patch),
    shown: frames.shown,
    history: frames.history,
    failure: frames.failure,
    connection: signal("exported"),
    async window(address, window, abort) {
      const { dtype, shape, bytes } = await find(address, abort);
      return readWindow(dtype, shape, bytes, window);
    },
    profile: async (address, abort) => (await find(address, abort)).profile,
    graphName: async () => data.graphNames[frames.shown.peek()?.numbers.step ?? ""] ?? null,
    engineSource: () => gunzipText(fromBase64(data.engine)),
    pictureDrawn() {},
  };
}
