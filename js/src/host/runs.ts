/** Has the kernel run the traced call again, one run at a time. The mirror of view/runner.py. */

import { effect, signal } from "@preact/signals";
import type { RunStatus } from "../protocol";
import type { Host, Runs } from "./host";
import type { Ask } from "./kernel-queries";
import type { WidgetModel } from "./widget-model";

type Report = Omit<RunStatus, "action" | "state"> & {
  id?: string;
  run: RunStatus["state"] | "done";
};

export function kernelRuns(
  model: WidgetModel,
  listen: WidgetModel["on"],
  ask: Ask,
  structure: () => string | undefined,
  connection: Host["connection"],
): Runs {
  const status = signal<RunStatus | null>(null);
  let current: string | null = null;
  const kernel = () => model.widget_manager?.kernel;

  listen("msg:custom", ({ id, run, ...fields }: Report) => {
    const action = status.peek()?.action;
    if (id !== current || !action) return;
    const canStop = Boolean(fields.canStop && kernel()?.interrupt);
    status.value = run === "done" ? null : { ...fields, action, state: run, canStop };
  });
  effect(() => {
    if (connection.value === "closed") status.value = null;
  });

  return {
    status,
    // Not through the queue of requests, which repeats one that takes long.
    start(action) {
      current = `run-${Math.random().toString(36).slice(2)}`;
      status.value = { action: action.action, state: "waiting" };
      model.send({ type: "run", id: current, structure: structure(), ...action });
    },
    stop() {
      const now = status.peek();
      // Before the run has begun, an interrupt would end the user's cell.
      if (!now?.canStop) return;
      status.value = { ...now, canStop: false };
      void kernel()?.interrupt?.();
    },
    dismiss() {
      status.value = null;
    },
    python: async (abort) => (await ask("python", {}, abort)).reply.code as string,
  };
}
