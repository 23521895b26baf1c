/** Rows that lead to a place in the graph. */

import type { ComponentChildren } from "preact";
import type { GraphCluster, GraphNode, GraphValue, Part } from "../../protocol";
import { flawCounts, isAllZero } from "../../state/flaws";
import type { Store } from "../../state/store";
import { nonfiniteText } from "../../text/quantities";
import { PARTS, typeText } from "../../text/types";
import { viewerStateOf } from "../tensor/viewer-state";
import { Badge } from "./controls";

export function Link(props: {
  name: string;
  detail?: string | null;
  onClick: () => void;
  lead?: ComponentChildren;
  children?: ComponentChildren;
}) {
  return (
    <button type="button" class="gw-link" onClick={props.onClick}>
      {props.lead !== undefined && <span class="gw-link-lead">{props.lead}</span>}
      <span class="gw-link-name" title={props.name}>
        <bdi>{props.name}</bdi>
      </span>
      {props.children}
      {props.detail && (
        <span class="gw-link-detail" title={props.detail}>
          {props.detail}
        </span>
      )}
    </button>
  );
}

export function ValueLink(props: {
  store: Store;
  value: GraphValue;
  lead?: ComponentChildren;
  withDevice?: boolean;
  /** The one tensor of the value that this link is about. */
  part?: Part;
  children?: ComponentChildren;
}) {
  const { store, value } = props;
  const numbers = store.numbers.value;
  const faults = (props.part ? [props.part] : PARTS).flatMap((part) => {
    const stats = numbers && flawCounts(numbers, value.row, part);
    return stats?.nan || stats?.inf ? [{ part, stats }] : [];
  });
  const [fault] = faults;
  function follow() {
    // A badge promises a NaN or Inf, so the link opens on a tensor that has one.
    const shown = viewerStateOf(store).part;
    if (fault && !faults.some(({ part }) => part === shown.value)) shown.value = fault.part;
    else if (props.part) shown.value = props.part;
    store.focus(value.producer, value.index);
  }
  const type = value.shape === null && value.dtype === null ? null : typeText(value);
  return (
    <Link
      name={value.name}
      detail={[type, props.withDevice && value.device].filter(Boolean).join(" ")}
      lead={props.lead}
      onClick={follow}
    >
      {fault && (
        <Badge
          tone="nan"
          title={nonfiniteText(fault.stats)}
        >{`${fault.stats.nan > 0 ? "NaN" : "Inf"}${fault.part === "grad" ? " grad" : ""}`}</Badge>
      )}
      {!props.part && numbers && isAllZero(numbers, value, "grad") && (
        <Badge tone="warning">zero grad</Badge>
      )}
      {!fault && numbers?.exclusion(value.row)?.kind === "mask" && <Badge>masked</Badge>}
      {props.children}
    </Link>
  );
}

export function NodeLink({ store, node }: { store: Store; node: GraphNode }) {
  return <Link name={node.name} detail={node.cluster?.path} onClick={() => store.focus(node)} />;
}

export function ClusterLink({ store, cluster }: { store: Store; cluster: GraphCluster }) {
  return (
    <Link name={cluster.path} detail={cluster.className} onClick={() => store.focus(cluster)} />
  );
}
