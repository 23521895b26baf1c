/** How a run that the page asked for is getting on, or why it failed. */

import type { Runs } from "../../host/host";
import type { RunStatus } from "../../protocol";
import { Icon } from "../../theme/icon";
import { Banner } from "../banners/banner";

const TITLES: Record<RunStatus["action"], string> = {
  recompute: "Recomputing…",
  edit: "Running with the edit…",
  profile: "Profiling…",
  back: "Going back…",
};

export function RunBanner({ runs, status }: { runs: Runs; status: RunStatus }) {
  const { state, action, share } = status;
  const dismiss = (
    <button type="button" class="gw-button gw-quiet" aria-label="Dismiss" onClick={runs.dismiss}>
      <Icon name="close" size={14} />
    </button>
  );
  if (state === "failed" || state === "stopped") {
    return (
      <Banner
        kind="run"
        tone={state === "failed" ? "warning" : "neutral"}
        icon={state === "failed" ? "warning" : "info"}
        actions={dismiss}
      >
        {status.error ?? "The run was stopped."}
      </Banner>
    );
  }
  const actions = (
    <>
      <progress aria-label="Progress" {...(share !== undefined && { value: share })} />
      {status.canStop && (
        <button type="button" class="gw-button" onClick={runs.stop}>
          Stop
        </button>
      )}
    </>
  );
  return (
    <Banner
      kind="run"
      tone="accent"
      icon="info"
      title={status.task ? `${status.task}…` : TITLES[action]}
      actions={actions}
    >
      {state === "waiting"
        ? "It starts when the kernel is free."
        : !status.canStop && "Interrupt the kernel to stop it."}
    </Banner>
  );
}
