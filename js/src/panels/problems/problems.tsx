/** The Problems panel, and its button in the toolbar. */

import type { Diagnosis, Problem, Severity } from "../../protocol";
import type { Store } from "../../state/store";
import { counted } from "../../text/quantities";
import { Icon } from "../../theme/icon";

const TONES = { error: "danger", warning: "warning", note: "neutral" } as const;
const SEVERITIES = Object.keys(TONES) as Severity[];

function countsText({ problems }: Diagnosis): string {
  const counts = SEVERITIES.flatMap((severity) => {
    const count = problems.filter((problem) => problem.severity === severity).length;
    return count ? counted(count, severity) : [];
  });
  return counts.join(", ") || "none found";
}

/** A drawing has nothing to diagnose. */
function isOffered({ graph, numbers }: Store): boolean {
  const hasProblems = Boolean(numbers.value?.diagnosis?.problems.length);
  return hasProblems || Boolean(graph.value?.nodes.length && !graph.value.dot);
}

export function ProblemsButton({ store }: { store: Store }) {
  if (!isOffered(store)) return null;
  const diagnosis = store.numbers.value?.diagnosis;
  const gravest = diagnosis?.problems[0]?.severity;
  const label = `Problems: ${diagnosis ? countsText(diagnosis) : "not checked yet"}`;
  return (
    <button
      type="button"
      class="gw-button gw-quiet gw-problems-button"
      data-tone={TONES[gravest ?? "note"]}
      title={label}
      aria-label={label}
      aria-expanded={store.showsProblems.value}
      onClick={() => {
        store.showsProblems.value = !store.showsProblems.value;
      }}
    >
      <Icon name={gravest === "note" ? "info" : "warning"} />
      {gravest && gravest !== "note" && !store.narrow.value && "Problems"}
      <b>{diagnosis ? diagnosis.problems.length : "…"}</b>
    </button>
  );
}

/** Unfolds to the place to fix, and lights the nodes that explain it. */
export function showProblem(store: Store, { nodeId, related }: Problem): void {
  const ids = nodeId === null ? related : [nodeId, ...related];
  const nodes = ids.flatMap((id) => store.graph.value?.nodeById.get(id) ?? []);
  if (!nodes[0]) return;
  store.reach.value = null;
  store.focus(nodes[0]);
  store.litPath.value = nodes.length > 1 ? ids : null;
}

/** Messages put code between backticks. */
export function Message({ text }: { text: string }) {
  // The source line comes last, and is the user's own text.
  const [, body = text, source] = /^(.*?\.) (At (?:\S+|Cell In\[\d+\]):\d+.*)$/s.exec(text) ?? [];
  return (
    <>
      {body.split(/`([^`]+)`/).map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part))}
      {source && <code class="gw-problem-source"> {source}</code>}
    </>
  );
}

function Row({ store, problem }: { store: Store; problem: Problem }) {
  const { rule, severity, nodeId, related } = problem;
  const node = store.graph.value?.nodeById.get(nodeId ?? -1);
  const selection = store.selection.value;
  return (
    <li data-finding={rule} data-severity={severity} data-tone={TONES[severity]}>
      <button
        type="button"
        aria-disabled={!node && related.length === 0}
        aria-current={selection?.kind === "node" && selection.node === node}
        onClick={() => showProblem(store, problem)}
      >
        <Icon name={severity === "note" ? "info" : "warning"} />
        <span>
          <b>{rule}</b>
          <small>{severity}</small>
          <Message text={problem.message} />
        </span>
      </button>
    </li>
  );
}

function Unchecked({ unchecked }: Pick<Diagnosis, "unchecked">) {
  const byReason = new Map<string, string[]>();
  for (const [rule, reason] of Object.entries(unchecked)) {
    byReason.set(reason, [...(byReason.get(reason) ?? []), rule]);
  }
  if (byReason.size === 0) return null;
  return (
    <details>
      <summary>{counted(Object.keys(unchecked).length, "rule")} could not be checked</summary>
      {[...byReason].map(([reason, rules]) => (
        <p key={reason}>
          <b>{rules.join(", ")}:</b> {reason}
        </p>
      ))}
    </details>
  );
}

export function Problems({ store }: { store: Store }) {
  if (!store.showsProblems.value || !isOffered(store)) return null;
  const diagnosis = store.numbers.value?.diagnosis;
  const isAwaited = store.host.connection.value === "kernel";
  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Escape") return;
    event.stopPropagation();
    store.showsProblems.value = false;
    store.focusCanvas();
  }
  return (
    <section class="gw-problems" aria-label="Problems" onKeyDown={onKeyDown}>
      {!diagnosis && <p>Not checked yet. {isAwaited ? "Waiting for" : "That needs"} the kernel.</p>}
      {diagnosis?.problems.length === 0 && <p>The rules that could be checked found nothing.</p>}
      <ul>
        {diagnosis?.problems.map((problem, at) => (
          <Row key={at} store={store} problem={problem} />
        ))}
      </ul>
      {diagnosis && <Unchecked unchecked={diagnosis.unchecked} />}
    </section>
  );
}
