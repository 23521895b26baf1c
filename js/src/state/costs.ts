/** Asks for the costs of the graph on show, but only while a colouring or the table needs them. */

import { computed, effect, type Signal, signal, untracked } from "@preact/signals";
import type { Host, Shown } from "../host/host";
import { type Costs, type Graph, isCostColoring } from "../protocol";

/** The costs, or else what to tell the user. */
export type CostsAnswer = Costs | string;

export interface CostsState {
  showsSummary: Signal<boolean>;
  costsOf(shown: Shown): CostsAnswer;
}

const WAITING = "Waiting for the costs.";

export function createCosts(host: Host, lifetime: AbortSignal): CostsState {
  const showsSummary = signal(false);
  const isWanted = computed(
    () => showsSummary.value || isCostColoring(host.settings.color_by.value),
  );
  const known = signal<{ graph: Graph; answer: CostsAnswer } | null>(null);

  // New numbers may bring new times. Until the answer comes, the same graph keeps its costs.
  const stop = effect(() => {
    const shown = isWanted.value && host.shown.value;
    if (!shown) return;
    const request = new AbortController();
    const take = (answer: CostsAnswer) => {
      if (!request.signal.aborted) known.value = { graph: shown.graph, answer };
    };
    untracked(() => host.costs(request.signal)).then(take, (error) => take(error.message));
    return () => request.abort();
  });
  lifetime.addEventListener("abort", stop);

  return {
    showsSummary,
    costsOf({ graph, numbers }) {
      if (known.value?.graph !== graph) {
        const isLate = host.connection.value === "kernel";
        return isLate ? `${WAITING} The kernel answers once it is free.` : WAITING;
      }
      const { answer } = known.value;
      // Steps of one structure have the same FLOPs and bytes, but not the same times.
      const history = host.history.value;
      const step =
        (history.find((kept) => kept.numbers === numbers) ?? history.at(-1))?.step ?? null;
      const isAnothers = typeof answer !== "string" && answer.hasTimes && answer.step !== step;
      return isAnothers ? "The times of this step were not kept." : answer;
    },
  };
}
