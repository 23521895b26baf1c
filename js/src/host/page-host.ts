/** The host of an exported page, which carries its own data. The mirror of view/page.py. */

import { signal } from "@preact/signals";
import { decodeCosts, type Settings } from "../protocol";
import { gunzipText } from "../protocol/packet";
import { Frames, type Prepare } from "./frames";
import type { Host } from "./host";
import { pageMeanings } from "./meanings";
import { pageQueries } from "./page-queries";
import { assignSettings, settingsSignals } from "./settings-signals";

/** Every packet is in base64. */
export interface PageData {
  settings: Settings;
  numbers: string;
  steps: string[];
  packets: Record<string, string>;
  tensors: string;
  texts: string;
  /** By the key of a structure. */
  meanings: Record<string, string>;
  costs: Record<string, string>;
  engine: string;
  /** By step, or under "" for a graph that is no step. */
  graphNames: Record<string, string | null>;
}

function fromBase64(text: string): Uint8Array {
  const builtIn = Uint8Array as { fromBase64?(text: string): Uint8Array };
  if (builtIn.fromBase64) return builtIn.fromBase64(text);
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

export function pageHost(data: PageData, prepare: Prepare): Host {
  const settings = settingsSignals((name) => data.settings[name]);
  const frames = new Frames(settings.step, prepare);
  void frames.receive({
    numbers: fromBase64(data.numbers),
    steps: data.steps,
    packets: new Map(Object.entries(data.packets).map(([key, text]) => [key, fromBase64(text)])),
  });

  const queries = pageQueries(
    () => [fromBase64(data.tensors), fromBase64(data.texts)],
    () => frames.shown.peek()?.numbers.step ?? null,
  );
  const meanings = Object.entries(data.meanings).map(
    ([key, text]) => [key, fromBase64(text)] as const,
  );

  return {
    settings: { ...settings, _custom_colors: frames.colors(settings._custom_colors) },
    isBehind: () => false,
    update: (patch) => assignSettings(settings, patch),
    shown: frames.shown,
    history: frames.history,
    failure: frames.failure,
    connection: signal("exported"),
    ...queries,
    meaningOf: pageMeanings(new Map(meanings), frames.shown),
    async costs() {
      const packet = data.costs[frames.shown.peek()?.numbers.structure ?? ""];
      if (!packet) throw new Error("This page holds no costs for this graph.");
      return decodeCosts(fromBase64(packet));
    },
    graphName: async () => data.graphNames[frames.shown.peek()?.numbers.step ?? ""] ?? null,
    engineSource: () => gunzipText(fromBase64(data.engine)),
    pictureDrawn() {},
  };
}
