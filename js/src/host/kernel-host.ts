/** The host of a view whose tensors live in a kernel. */

import { effect, signal } from "@preact/signals";
import { decodeCosts } from "../protocol";
import { type Bytes, entry } from "../protocol/packet";
import { type Frame, Frames, type Prepare } from "./frames";
import type { Host } from "./host";
import { kernelQueries } from "./kernel-queries";
import { kernelMeanings } from "./meanings";
import { type Reply, RequestQueue } from "./request-queue";
import { kernelRuns } from "./runs";
import { savedOutput } from "./saved-output";
import { syncSettings } from "./settings-sync";
import type { HistoryDelta, Loaded, WidgetModel } from "./widget-model";

// Naming the axes of a larger graph would keep the kernel busy, so that waits for a selection.
const QUICKLY_NAMED_VALUES = 5000;
const KERNEL_GONE = "The kernel that held these numbers is gone.";

export function kernelHost(
  model: WidgetModel,
  loaded: Loaded,
  prepare: Prepare,
  unmounted: AbortSignal,
): Host {
  const listen: WidgetModel["on"] = (event, callback) => {
    model.on(event, callback);
    unmounted.addEventListener("abort", () => model.off(event, callback));
  };

  const connection = signal<"kernel" | "closed">("kernel");
  const { settings, update } = syncSettings(model, listen, unmounted, () => {
    if (connection.peek() === "kernel") model.save_changes();
  });

  const frames = new Frames(settings.step, prepare);
  let askedForHistory = false;
  function receiveFrames(): void {
    const { key, packet } = model.get("_structure") as { key: string; packet: Bytes };
    const { steps } = model.get("_history") as HistoryDelta;
    const packets = new Map(loaded.historyPackets).set(key, packet);
    const whole = steps.flat().every((name) => packets.has(name));
    if (!whole && !askedForHistory) model.send({ type: "history" });
    askedForHistory = !whole;
    const numbers = model.get("_numbers") as Bytes;
    void frames.receive({ numbers, steps: steps.map(([name]) => name), packets });
  }
  for (const name of ["_structure", "_numbers", "_history"]) {
    listen(`change:${name}`, () => queueMicrotask(receiveFrames));
  }
  receiveFrames();

  const queue = new RequestQueue((content) => model.send(content));
  listen("msg:custom", (reply: Reply, buffers: Bytes[] = []) => queue.receive(reply, buffers));
  unmounted.addEventListener("abort", () => queue.close("The view was closed."));
  function ask(type: string, fields: object, abort: AbortSignal) {
    // No event tells of a shutdown.
    if (model.widget_manager?.kernel === null) disconnect();
    const numbers = frames.shown.peek()?.numbers;
    const frame = { structure: numbers?.structure, step: numbers?.step };
    return queue.ask({ type, ...frame, ...fields }, abort);
  }

  async function checkConnection(): Promise<void> {
    const id = model.get("_comm_id") as string;
    const whole = await model.widget_manager?.get_model(id).catch(() => undefined);
    if (whole?.comm_live === false) disconnect();
  }
  function disconnect(): void {
    connection.value = "closed";
    queue.close(KERNEL_GONE);
  }
  listen("comm_live_update", checkConnection);
  listen("comm:close", disconnect);
  void checkConnection().catch(() => {});

  // Python summarizes weights a second at a time, so that the kernel stays free for cells.
  const drawn = signal(false);
  const stopSummarizing = effect(() => {
    const pending = frames.latest.value?.numbers.pending;
    if (drawn.value && pending && connection.value === "kernel") model.send({ type: "summarize" });
  });
  unmounted.addEventListener("abort", stopSummarizing);
  function wantsMeanings({ graph, numbers }: Frame): boolean {
    const selected = graph.nodeById.get(settings.selected.value ?? -1)?.outputs[0];
    // Its numbers come first.
    if (selected && numbers.progress !== null && numbers.summary(selected.row, "value")?.pending)
      return false;
    return (
      settings.selected.value !== null ||
      Boolean(numbers.whatIf) ||
      settings.expanded.value.length > 0 ||
      (drawn.value && graph.values.length <= QUICKLY_NAMED_VALUES)
    );
  }

  return {
    settings: { ...settings, _custom_colors: frames.colors(settings._custom_colors) },
    isBehind() {
      const latest = frames.latest.value?.numbers;
      const { key } = model.get("_structure") as { key: string };
      const step = settings.step.value;
      return latest?.structure !== key || (step !== null && (latest.step ?? step) < step);
    },
    savePicture: savedOutput(model, listen, connection),
    update,
    shown: frames.shown,
    history: frames.history,
    failure: frames.failure,
    connection,
    ...kernelQueries(ask),
    meaningOf: kernelMeanings(ask, frames.latest, wantsMeanings, unmounted),
    runs: kernelRuns(model, listen, ask, () => frames.shown.peek()?.numbers.structure, connection),
    async costs(abort) {
      const [shown, latest] = [frames.shown.peek(), frames.latest.peek()];
      const step = (shown?.graph === latest?.graph ? latest : shown)?.numbers.step;
      return decodeCosts(entry((await ask("costs", { step }, abort)).buffers, 0));
    },
    async graphName(abort) {
      return (await ask("name", {}, abort)).reply.name as string | null;
    },
    engineSource: () => loaded.engine,
    pictureDrawn() {
      drawn.value = true;
    },
  };
}
