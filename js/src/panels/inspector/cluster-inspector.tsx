import { clusterFacts } from "../../graph";
import type { Graph, GraphCluster, GraphValue } from "../../protocol";
import type { Store } from "../../state/store";
import { counted, grouped } from "../../text/quantities";
import { formatBytes } from "../../text/short";
import { dotEntries } from "../../text/types";
import { Facts, GrowingList, Section } from "../parts/controls";
import { ClusterLink, ValueLink } from "../parts/links";
import { contentsOf, total } from "./cluster-contents";
import { ClusterNumbers } from "./cluster-numbers";
import { Header } from "./header";

export function ClusterInspector(props: { store: Store; graph: Graph; cluster: GraphCluster }) {
  const { store, graph, cluster } = props;
  const { ops, inputs, outputs } = clusterFacts(graph, cluster);
  const { parameters, results, bodyArguments } = contentsOf(cluster);
  const numbers = store.numbers.value;
  const open = store.isOpen(cluster);
  const values = (title: string, items: readonly GraphValue[]) =>
    items.length > 0 && (
      <Section title={title} count={items.length}>
        <GrowingList key={cluster.path} items={items}>
          {(value) => <ValueLink store={store} value={value} />}
        </GrowingList>
      </Section>
    );

  return (
    <>
      <Header
        store={store}
        title={cluster.dot ? cluster.label : cluster.path}
        kind={cluster.className ?? (cluster.isBody ? "body" : "cluster")}
        within={cluster.parent}
      >
        <button type="button" class="gw-text-button gw-push" onClick={() => store.toggle(cluster)}>
          {open ? "Fold" : "Open"}
        </button>
      </Header>
      <dl class="gw-figures">
        <div data-fact="ops">
          <dt>{graph.dot ? "Nodes" : "Ops"}</dt>
          <dd>{grouped(ops)}</dd>
        </div>
        {!graph.dot && (
          <>
            <Total name="Parameters" values={parameters} unit="elements" />
            <Total name="Weights" values={parameters} unit="bytes" />
            <Total name="Results of ops" values={results} unit="bytes" />
          </>
        )}
      </dl>
      {numbers && (
        <ClusterNumbers
          key={cluster.path}
          store={store}
          numbers={numbers}
          parameters={parameters}
          results={results}
        />
      )}
      {values("Inputs", [...new Set([...bodyArguments, ...inputs])])}
      {values("Outputs", outputs)}
      {values("Parameters", parameters)}
      {cluster.children.length > 0 && (
        <Section title="Contains" count={cluster.children.length}>
          <GrowingList key={cluster.path} items={cluster.children}>
            {(child) => <ClusterLink store={store} cluster={child} />}
          </GrowingList>
        </Section>
      )}
      {(cluster.backend || dotEntries(cluster.dot).length > 0) && (
        <Section title="Attributes">
          <Facts
            entries={[
              ...(cluster.backend ? [["backend", cluster.backend] as const] : []),
              ...dotEntries(cluster.dot),
            ]}
          />
        </Section>
      )}
    </>
  );
}

function Total(props: { name: string; values: readonly GraphValue[]; unit: "elements" | "bytes" }) {
  const { sum, complete } = total(props.values, props.unit);
  const inBytes = props.unit === "bytes";
  const text = inBytes ? formatBytes(sum) : grouped(sum);
  return (
    <div data-fact={props.name.toLowerCase()}>
      <dt>{props.name}</dt>
      <dd title={inBytes ? counted(sum, "byte") : undefined}>
        {complete ? text : sum > 0 ? `≥ ${text}` : "unknown"}
      </dd>
    </div>
  );
}
