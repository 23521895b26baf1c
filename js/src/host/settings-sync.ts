/** Keeps a view's settings and the widget's traits equal. The page acts first. See view/sync.py. */

import type { Settings } from "../protocol";
import type { Host } from "./host";
import { assignSettings, SETTING_NAMES, settingsSignals } from "./settings-signals";
import type { WidgetModel } from "./widget-model";

/** A message sets the whole notebook to work, which would hold up the new picture. */
const FOLDING_DELAY_MS = 100;

/** How often Python has written each trait. */
type Revisions = Partial<Record<keyof Settings, number>>;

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

  const revisionsNow = () => (model.get("_revisions") ?? {}) as Revisions;
  let revisions = revisionsNow();
  // Read them all, so that traits which Python changed together arrive together.
  const traitsNow = () => Object.fromEntries(SETTING_NAMES.map((name) => [name, model.get(name)]));
  let traits = traitsNow();

  /** One message fires an event per trait. What the page makes of the first outlasts the others. */
  function receive(): void {
    if (writing) return;
    const [now, before] = [revisionsNow(), traits];
    traits = traitsNow();
    for (const name of SETTING_NAMES) {
      // The kernel's echo of a list is an equal one.
      const isNew = name in unsent && JSON.stringify(traits[name]) !== JSON.stringify(before[name]);
      if (isNew || now[name] !== revisions[name]) delete unsent[name];
    }
    revisions = now;
    assignSettings(settings, { ...traits, ...unsent });
  }
  for (const name of SETTING_NAMES) listen(`change:${name}`, () => receive());
  listen("change:_revisions", () => receive());

  function send(): void {
    clearTimeout(timer);
    const entries = Object.entries(unsent);
    unsent = {};
    writing = true;
    for (const [name, value] of entries) model.set(name, value);
    if (entries.length) {
      // Messages that wait for a busy kernel are merged, so the earlier entries must stay.
      // `message` makes each one a change, since only changes are sent.
      const seen = entries.map(([name]) => [name, revisions[name as keyof Settings] ?? 0]);
      const before = model.get("_seen") as Revisions | null;
      model.set("_seen", { ...before, ...Object.fromEntries(seen), message: Math.random() });
    }
    traits = traitsNow();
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
