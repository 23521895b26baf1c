/** Where two runs part, with the lists behind that answer. */

import { useState } from "preact/hooks";
import type { Comparison, Graph } from "../../protocol";
import type { Store } from "../../state/store";
import { Icon } from "../../theme/icon";
import { Banner, ShowButton } from "../banners/banner";
import { Badge, GrowingList, Section } from "../parts/controls";
import { Link, NodeLink } from "../parts/links";
import { viewerStateOf } from "../tensor/viewer-state";
import { counted, grouped } from "../text/quantities";
import { placeText } from "../text/types";
import { type Compared, errorText, type Findings, findingsOf } from "./findings";

export function ComparisonBanner(props: { store: Store; graph: Graph; comparison: Comparison }) {
  const { store, graph, comparison } = props;
  const [open, setOpen] = useState(false);
  const findings = findingsOf(comparison, graph);
  const { compared, worst, notCompared, added } = findings;
  const first = graph.nodeById.get(comparison.firstNodeId ?? -1);
  const firstTensor = worst
    .filter(({ value }) => value.producer === first)
    .sort((a, b) => Number(a.part === "grad") - Number(b.part === "grad"))[0];
  const listed = worst.length + notCompared.length + added.length + comparison.removed.length > 0;

  const tally = [
    compared > 0 && `${grouped(worst.length)} of ${counted(compared, "compared tensor")} differ`,
    notCompared.length > 0 && `${grouped(notCompared.length)} not compared`,
    added.length > 0 && `${counted(added.length, "op")} added`,
    comparison.removed.length > 0 && `${counted(comparison.removed.length, "op")} removed`,
  ];
  const agrees = compared > 0 && !listed && !first;
  let title = compared > 0 ? "No divergence in what was compared." : "Nothing could be compared.";
  if (worst.length > 0) title = "The runs differ.";
  if (first) title = `First divergence: ${placeText(first)}.`;

  return (
    <Banner
      kind="comparison"
      tone={first || worst.length > 0 ? "warning" : agrees ? "success" : "neutral"}
      icon={first || worst.length > 0 ? "warning" : agrees ? "check" : "info"}
      title={title}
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
      below={open && <Lists store={store} findings={findings} comparison={comparison} />}
    >
      {tally.filter(Boolean).join(" · ")}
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
