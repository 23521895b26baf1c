/** Where two runs part, with the lists behind that answer. */

import { useState } from "preact/hooks";
import type { Comparison, Graph } from "../../protocol";
import type { Store } from "../../state/store";
import { Icon } from "../../theme/icon";
import { Banner, ShowButton } from "../banners/banner";
import { Badge, GrowingList, Section } from "../parts/controls";
import { Link, NodeLink } from "../parts/links";
import { viewerStateOf } from "../tensor/viewer-state";
import { type Compared, errorText, type Findings, findingsOf } from "./findings";

const LOOKS = {
  fault: { tone: "warning", icon: "warning" },
  "no fault": { tone: "success", icon: "check" },
  incomplete: { tone: "neutral", icon: "info" },
} as const;

export function ComparisonBanner(props: { store: Store; graph: Graph; comparison: Comparison }) {
  const { store, graph, comparison } = props;
  const [open, setOpen] = useState(false);
  const findings = findingsOf(comparison, graph);
  const { worst, notCompared, added } = findings;
  const first = graph.nodeById.get(comparison.firstNodeId ?? -1);
  const firstTensor = worst
    .filter(({ value }) => value.producer === first)
    .sort((a, b) => Number(a.part === "grad") - Number(b.part === "grad"))[0];
  const listed = [worst, notCompared, added, comparison.removed, comparison.changed].some(
    (items) => items.length > 0,
  );

  return (
    <Banner
      kind="comparison"
      {...LOOKS[comparison.outcome]}
      title={comparison.headline}
      actions={
        <>
          {first && (
            <ShowButton
              text="Show"
              onClick={() => (firstTensor ? inspect(store, firstTensor) : store.focus(first))}
            />
          )}
          {listed && (
            <button
              type="button"
              class="gw-button"
              aria-expanded={open}
              onClick={() => setOpen(!open)}
            >
              Details
              <Icon name={open ? "up" : "down"} size={14} />
            </button>
          )}
        </>
      }
      below={
        <>
          <ul class="gw-comparison-notes">
            {comparison.notes.map((note) => (
              <li key={note}>{note}</li>
            ))}
          </ul>
          {open && <Lists store={store} findings={findings} comparison={comparison} />}
        </>
      }
    >
      {comparison.reason}
    </Banner>
  );
}

function inspect(store: Store, { value, part }: Compared) {
  viewerStateOf(store).part.value = part;
  store.focus(value.producer, value.index);
}

function Lists(props: { store: Store; findings: Findings; comparison: Comparison }) {
  const { store, findings, comparison } = props;
  const tensors = (title: string, items: readonly Compared[]) =>
    items.length > 0 && (
      <Section title={title} count={items.length}>
        <GrowingList items={items}>
          {(item, position) => (
            <Link
              lead={item.difference.error === null ? undefined : position + 1}
              name={item.value.name}
              detail={errorText(item.difference)}
              onClick={() => inspect(store, item)}
            >
              {item.part === "grad" && <Badge>gradient</Badge>}
              <span class="gw-link-place">{item.value.producer.cluster?.path}</span>
            </Link>
          )}
        </GrowingList>
      </Section>
    );
  return (
    <div class="gw-comparison-lists">
      {tensors("Worst", findings.worst)}
      {findings.changed.length > 0 && (
        <Section title="Changed arguments" count={findings.changed.length}>
          <GrowingList items={findings.changed}>
            {({ node, text }) => (
              <Link name={node.name} detail={text} onClick={() => store.focus(node)} />
            )}
          </GrowingList>
        </Section>
      )}
      {findings.added.length > 0 && (
        <Section title="Added in B" count={findings.added.length}>
          <GrowingList items={findings.added}>
            {(node) => <NodeLink store={store} node={node} />}
          </GrowingList>
        </Section>
      )}
      {comparison.removed.length > 0 && (
        <Section title="Removed from A" count={comparison.removed.length}>
          <GrowingList items={comparison.removed}>
            {({ name, op, cluster }) => (
              <div class="gw-link">
                <span class="gw-one-line">{name}</span>
                <span class="gw-link-detail">{[op, cluster].filter(Boolean).join(" in ")}</span>
              </div>
            )}
          </GrowingList>
        </Section>
      )}
      {tensors("Not compared", findings.notCompared)}
    </div>
  );
}
