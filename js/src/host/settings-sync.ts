/** Keeps a view's settings and the widget's traits equal. The page acts first. */

import type { Settings } from "../protocol";
import type { Host } from "./host";
import { assignSettings, SETTING_NAMES, settingsSignals } from "./settings-signals";
import type { WidgetModel } from "./widget-model";

/** A message sets the whole notebook to work, which would hold up the new picture. */
const FOLDING_DELAY_MS = 100;

export function syncSettings(
  model: WidgetModel,
  listen: WidgetModel["on"],
  unmounted: AbortSignal,
  save: () => void,
): Pick<Host, "settings" | "update"> {
  const settings = settingsSignals((name) => model.get(name));
  let unsent: Partial<Settings> = {};
  let timer: ReturnType<typeof setTimeout> | undefined;
  let writing = false;

  for (const name of SETTING_NAMES) {
    listen(`change:${name}`, () => {
      if (writing) return;
      delete unsent[name];
      // Read them all, so that traits which Python changed together arrive together.
      const traits = Object.fromEntries(SETTING_NAMES.map((n) => [n, model.get(n)]));
      assignSettings(settings, { ...traits, ...unsent });
    });
  }

  function send(): void {
    clearTimeout(timer);
    const entries = Object.entries(unsent);
    unsent = {};
    writing = true;
    for (const [name, value] of entries) model.set(name, value);
    writing = false;
    if (entries.length) save();
  }
  unmounted.addEventListener("abort", send);

  return {
    settings,
    update(patch) {
      Object.assign(unsent, patch);
      clearTimeout(timer);
      if (patch.open_clusters) timer = setTimeout(send, FOLDING_DELAY_MS);
      else send();
      assignSettings(settings, patch);
    },
  };
}
