/** The app and the engine, unpacked once per page and build. */

import type { WidgetModel } from "./host/widget-model";
import type * as App from "./kernel-entry";
import { type Bytes, gunzipText } from "./protocol/packet";

declare const BUILD_DIGEST: string;

interface Assets {
  app: typeof App;
  /** The source of viz.js. */
  engine: Promise<string>;
}

const cacheKey = Symbol.for(`graphwidget ${BUILD_DIGEST}`);
const cache = globalThis as { [cacheKey]?: Promise<Assets> };

export function carriedBy(carrier: WidgetModel | undefined): Bytes[] {
  if (carrier?.get("digest") !== BUILD_DIGEST) throw new Error("no carrier of this build");
  return [carrier.get("app"), carrier.get("engine")] as Bytes[];
}

async function importAssets([app, engine]: Bytes[]): Promise<Assets> {
  if (!app || !engine) throw new Error("the kernel did not send the page's code");
  // Unpacked while the app loads. A fault is shown by the first layout that needs the engine.
  const source = gunzipText(engine);
  source.catch(() => {});
  const url = URL.createObjectURL(new Blob([await gunzipText(app)], { type: "text/javascript" }));
  try {
    return { app: await import(url), engine: source };
  } finally {
    URL.revokeObjectURL(url);
  }
}

/** Only the import is shared: a view whose kernel is gone must not hold up the others. */
export async function loadAssets(fetchPacked: () => Promise<Bytes[]>): Promise<Assets> {
  if (cache[cacheKey]) return cache[cacheKey];
  const packed = await fetchPacked();
  cache[cacheKey] ??= importAssets(packed);
  return cache[cacheKey];
}
