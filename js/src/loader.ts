/**
 * The widget's `_esm`. anywidget sends it with every view and allows it two seconds, so it only
 * fetches the app and the engine from the widget that all views share.
 */

import { carriedBy, loadAssets } from "./assets";
import { followOutputs } from "./host/outputs";
import type { HistoryDelta, WidgetModel } from "./host/widget-model";
import type { Bytes } from "./protocol/packet";

const CARRIER_WAIT_MS = 3000;

async function fromCarrier(model: WidgetModel): Promise<Bytes[]> {
  const id = (model.get("_assets") as string).replace("IPY_MODEL_", "");
  return carriedBy(await model.widget_manager?.get_model(id));
}

/** For hosts without a widget manager, and for hot reload. */
function fromKernel(model: WidgetModel): Promise<Bytes[]> {
  return new Promise((resolve) => {
    model.on("msg:custom", (reply, buffers) => reply.id === "assets" && resolve(buffers));
    model.send({ type: "assets", id: "assets" });
  });
}

async function fetchAssets(model: WidgetModel): Promise<Bytes[]> {
  const carried = fromCarrier(model);
  const late = new Promise<never>((_, reject) => setTimeout(reject, CARRIER_WAIT_MS));
  return Promise.race([carried, late]).catch(() => Promise.any([carried, fromKernel(model)]));
}

export default () => {
  const historyPackets = new Map<string, Bytes>();
  const elements = new Set<HTMLElement>();

  function gatherHistory(model: WidgetModel): void {
    const history = model.get("_history") as HistoryDelta;
    const { steps, packets } = history;
    for (const [key, packet] of Object.entries(packets)) historyPackets.set(key, packet);
    const kept = new Set(steps.flat());
    for (const key of historyPackets.keys()) if (!kept.has(key)) historyPackets.delete(key);
    // A notebook saves the page's copy of the state, and a delta alone would be one step.
    history.packets = Object.fromEntries(historyPackets);
  }

  return {
    initialize({ model }: { model: WidgetModel }) {
      gatherHistory(model);
      model.on("change:_history", () => gatherHistory(model));
    },
    render({ model, el }: { model: WidgetModel; el: HTMLElement }) {
      const unmounted = new AbortController();
      const showSavedOutput = followOutputs(model, el, elements, unmounted.signal);
      const notice = el.appendChild(document.createElement("div"));
      notice.className = "graphwidget";
      notice.dataset.state = "loading";
      notice.style.height = `${model.get("height")}px`;
      notice.textContent = "Loading the graph…";
      loadAssets(() => fetchAssets(model))
        .then(({ app, engine }) => {
          if (unmounted.signal.aborted) return;
          app.start(el, model, { engine, historyPackets }, unmounted.signal);
          notice.remove();
        })
        .catch((error) => {
          showSavedOutput();
          notice.style.height = "";
          notice.dataset.state = "error";
          notice.textContent = `graphwidget could not start: ${error}`;
        });
      return () => {
        unmounted.abort();
        notice.remove();
      };
    },
  };
};
