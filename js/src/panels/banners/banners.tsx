/** What the user should know before reading the picture. */

import { useState } from "preact/hooks";
import type { Finding, Graph, GraphValue, Numbers } from "../../protocol";
import { hasOwnMark } from "../../state/problems";
import type { Store } from "../../state/store";
import { counted, grouped, isFlawed } from "../../text/quantities";
import { findingText, raiserText, typeText } from "../../text/types";
import { Icon } from "../../theme/icon";
import { ComparisonBanner } from "../comparison/comparison-banner";
import { Message, showProblem } from "../problems/problems";
import { RunBanner } from "../reruns/run-banner";
import { WhatIfBanner } from "../reruns/what-if-banner";
import { viewerStateOf } from "../tensor/viewer-state";
import { Banner, ShowButton } from "./banner";
import { oddOnesFirst } from "./operands";

const MOST_OPERANDS = 4;
const NOUNS: Record<string, string> = { input: "input", parameter: "weight", constant: "constant" };

export function Banners({ store }: { store: Store }) {
  const [dismissed, setDismissed] = useState<readonly string[]>([]);
  const [graph, numbers] = [store.graph.value, store.numbers.value];
  if (!graph || !numbers) return null;
  const watched = store.host.history.value.length > 0;
  const isTold = watched || graph.notes.some((note) => note.startsWith("Not kept"));
  const notes = [...new Set([...graph.notes, ...(isTold ? [] : budgetNotes(numbers, graph))])];
  const { runs } = store.host;
  const run = runs?.status.value;
  const shownNotes = notes.filter((note) => !dismissed.includes(note));
  const problems = numbers.diagnosis?.problems ?? [];
  const cause = problems.find((one) => one.severity === "error" && !hasOwnMark(one));
  // An overflow that a loss scaler expects is a mere note.
  const isExpected = problems.some((one) => one.rule === "nonfinite" && one.severity === "note");
  const finding = isExpected ? null : numbers.finding;
  const { progress } = numbers;
  const isQuiet = !graph.error && !finding && !numbers.comparison && !shownNotes.length && !run;
  if (isQuiet && progress === null) return null;

  return (
    <div class="gw-banners">
      {runs && run && <RunBanner runs={runs} status={run} />}
      {graph.error && <ErrorBanner store={store} numbers={numbers} error={graph.error} />}
      {cause && !store.showsProblems.value && (
        <Banner
          kind="problem"
          tone="danger"
          icon="target"
          title="Cause:"
          isSequel
          actions={<ShowButton text="Show cause" onClick={() => showProblem(store, cause)} />}
        >
          <span title={cause.message}>
            <Message text={cause.message} />
          </span>
        </Banner>
      )}
      {progress !== null && <UncheckedBanner store={store} progress={progress} />}
      {finding && <FindingBanner store={store} graph={graph} finding={finding} />}
      {numbers.whatIf && (
        <WhatIfBanner store={store} graph={graph} numbers={numbers} whatIf={numbers.whatIf} />
      )}
      {numbers.comparison && !numbers.whatIf && (
        <ComparisonBanner store={store} graph={graph} comparison={numbers.comparison} />
      )}
      {shownNotes.map((note) => (
        <Banner
          key={note}
          kind="note"
          tone="neutral"
          icon="info"
          actions={
            <button
              type="button"
              class="gw-button gw-quiet"
              aria-label="Dismiss this note"
              onClick={() => {
                setDismissed([...dismissed, note]);
                store.focusCanvas();
              }}
            >
              <Icon name="close" size={14} />
            </button>
          }
        >
          {note}
        </Banner>
      ))}
    </div>
  );
}

function budgetNotes(numbers: Numbers, graph: Graph): string[] {
  const { value: values, grad: grads } = numbers.dropped;
  if (values + grads === 0) return [];
  const lost = [
    values > 0 && `${grouped(values)} of ${counted(graph.values.length, "value")}`,
    grads > 0 && counted(grads, "gradient"),
  ];
  return [
    `${lost.filter(Boolean).join(" and ")} not kept: over max_bytes. ` +
      "Statistics and previews remain. For the elements, recompute a value or pass keep=.",
  ];
}

function UncheckedBanner({ store, progress }: { store: Store; progress: number }) {
  const isGone = store.host.connection.value !== "kernel";
  return (
    <Banner
      kind="unchecked"
      tone="neutral"
      icon="info"
      title={`Not ${isGone ? "" : "yet "}checked for NaN and Inf.`}
      actions={!isGone && <progress aria-label="Values read" value={progress} />}
    >
      {isGone
        ? "The kernel is gone, and most statistics with it."
        : "The statistics of a graph this large follow while the kernel is free."}
    </Banner>
  );
}

function ErrorBanner(props: {
  store: Store;
  numbers: Numbers;
  error: NonNullable<Graph["error"]>;
}) {
  const { store } = props;
  const { node, message } = props.error;
  const described = (value: GraphValue) =>
    `${typeText(value)}${value.device ? ` on ${value.device}` : ""}`;
  // Out of their order, the operands need their positions.
  const operands =
    node.inputs.length > MOST_OPERANDS
      ? oddOnesFirst(node, props.numbers).map(
          ({ value, position }) => `${position}: ${described(value)}`,
        )
      : node.inputs.map(described);
  const rest = operands.splice(MOST_OPERANDS);
  return (
    <Banner
      kind="error"
      tone="danger"
      icon="warning"
      title={`${raiserText(node)} raised:`}
      actions={
        <ShowButton
          text={node.kind === "statement" ? "Show where" : "Show op"}
          onClick={() => store.focus(node)}
        />
      }
      below={
        operands.length > 0 && (
          <div class="gw-banner-operands">
            {operands.map((text, at) => (
              <code key={at}>{text}</code>
            ))}
            {rest.length > 0 && <span title={rest.join("\n")}>and {rest.length} more</span>}
          </div>
        )
      }
    >
      <span title={message}>{message}</span>
    </Banner>
  );
}

function FindingBanner(props: { store: Store; graph: Graph; finding: Finding }) {
  const { store, finding } = props;
  const node = props.graph.nodeById.get(finding.nodeId);
  function show() {
    if (!node) return;
    const part = finding.phase === "backward" ? "grad" : "value";
    const output = node.outputs.find(({ row }) => isFlawed(store.numbers.value?.stats(row, part)));
    viewerStateOf(store).part.value = output ? part : "value";
    store.focus(node, output?.index);
  }
  return (
    <Banner
      kind="finding"
      tone="nan"
      icon="warning"
      title="First NaN or Inf:"
      actions={
        node && (
          <ShowButton
            text={
              finding.role === "made" || finding.role === "code"
                ? "Show origin"
                : `Show ${NOUNS[node.kind] ?? "where"}`
            }
            onClick={show}
          />
        )
      }
    >
      <span title={finding.message}>{findingText(finding)}</span>
    </Banner>
  );
}
