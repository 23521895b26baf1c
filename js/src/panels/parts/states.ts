/** What to say about numbers that are not simply kept. */

import type { Host } from "../../host/host";
import type { Summary } from "../../protocol";

export interface StateNote {
  badge: string;
  detail: string;
  tone: "neutral" | "warning";
}

export function stateNote(summary: Summary, host: Host): StateNote | null {
  if (summary.state === "changed") {
    const detail =
      "This tensor has changed since the capture. Any numbers here are of the one that ran.";
    return { badge: "changed since", detail, tone: "warning" };
  }
  if (summary.state === "dropped") {
    const rest = "Only its statistics and its leading corner remain.";
    // Watched steps drop their tensors by design, and not for want of room.
    return host.history.value.length > 0
      ? { badge: "not kept", detail: `Not kept for this step. ${rest}`, tone: "neutral" }
      : { badge: "not kept", detail: `Not kept: over max_bytes. ${rest}`, tone: "warning" };
  }
  if (summary.pending) {
    const detail = "Statistics are pending: they follow when the kernel is free.";
    return { badge: "pending", detail, tone: "neutral" };
  }
  // An exported page reads from no model.
  if (summary.state === "live" && host.connection.value !== "exported") {
    const detail = "Read live from the model's own tensor, which is unchanged so far.";
    return { badge: "live", detail, tone: "neutral" };
  }
  return null;
}
