import { byteCount } from "../../graph";
import type { Finding, Graph, GraphNode, GraphValue, Numbers, Source } from "../../protocol";
import type { Store } from "../../state/store";
import { isFlawed } from "../../text/quantities";
import { formatBytes } from "../../text/short";
import {
  axesText,
  dotEntries,
  fileName,
  findingText,
  PART_NAMES,
  PARTS,
  raiserText,
  shapeText,
  typeText,
} from "../../text/types";
import { CallCurves } from "../calls/call-curves";
import { Verdicts } from "../comparison/verdicts";
import { sharersOf } from "../details/shared-memory";
import { Curves } from "../history/curves";
import { Badge, Facts, GrowingList, Notice, Section } from "../parts/controls";
import { CopyExpression } from "../parts/copy-expression";
import { ClusterLink, NodeLink, ValueLink } from "../parts/links";
import { sourcesOf } from "../tensor/sources";
import { TensorPanel } from "../tensor/tensor-panel";
import { isWidened } from "./dock-share";
import { Header } from "./header";
import { Statistics } from "./statistics";

interface Props {
  store: Store;
  graph: Graph;
  numbers: Numbers;
  value: GraphValue;
}

const FINDING_TITLES: Record<Finding["role"], string> = {
  made: "The first NaN or Inf was born here",
  brought: "The first NaN or Inf came in here, from outside the graph",
  code: "Code that ran in the backward pass put a NaN or Inf here",
  updated: "An optimizer's step wrote a NaN or Inf",
  unrecorded: "The first NaN or Inf was not recorded",
};

export function NodeInspector(props: Props) {
  const { store, graph, numbers, value } = props;
  const node = value.producer;
  const sources = sourcesOf(numbers, value);
  const summarized = sources.filter(({ summary }) => summary && summary.state !== "text");
  const watched = store.host.history.value.length > 0;
  const error = graph.error?.node === node ? graph.error : null;
  const finding = numbers.finding?.nodeId === node.id ? numbers.finding : null;
  const meaning = store.host.meaningOf(value);
  const statistics = summarized.length > 0 && (
    <Statistics sources={summarized} host={store.host} exclusion={numbers.exclusion(value.row)} />
  );
  // Words and images say more than statistics do, unless those have a fault to tell of.
  const speaks = meaning?.scores || meaning?.image || meaning?.hasAttention || meaning?.holdsTokens;
  const elementsFirst =
    (speaks || isWidened(store)) && !summarized.some(({ summary }) => isFlawed(summary?.stats));

  return (
    <>
      <Header store={store} title={node.name} kind={node.op} within={node.cluster} node={node}>
        <span class="gw-faint gw-push">#{node.id}</span>
      </Header>
      <div class="gw-section">
        {error && (
          <Notice tone="danger">
            <b>{node.kind === "statement" ? `${raiserText(node)} raised` : "This op raised"}</b>
            <pre>{error.message}</pre>
          </Notice>
        )}
        {finding && (
          <Notice tone="nan">
            <b>{FINDING_TITLES[finding.role]}</b>
            <p>{findingText(finding)}</p>
            {finding.role === "updated" &&
              sources.length > 0 &&
              !isFlawed(numbers.stats(value.row, "value")) && (
                <p>The numbers below are from before that step.</p>
              )}
          </Notice>
        )}
        {finding?.phase === "backward" && <FlawedOperands {...props} />}
        {error && node.source && <SourceLine source={node.source} />}
        {node.outputs.length > 1 && <OutputChoice store={store} value={value} />}
        <TypeLine value={value} axes={axesText(meaning)} />
        {!elementsFirst && statistics}
        {sources.length === 0 && !error && !node.dot && <Notice>This value has no numbers.</Notice>}
      </div>
      {numbers.comparison && <Verdicts comparison={numbers.comparison} value={value} />}
      {!elementsFirst && <CallCurves {...props} />}
      {watched && <Curves store={store} value={value} />}
      {sources.length > 0 && (
        <TensorPanel store={store} numbers={numbers} value={value} sources={sources} />
      )}
      {elementsFirst && <CallCurves {...props} />}
      {elementsFirst && statistics && <Section title="Statistics">{statistics}</Section>}
      <Wiring {...props} />
      <Arguments node={node} />
      {!error && node.source && (
        <Section title="Source">
          <SourceLine source={node.source} />
        </Section>
      )}
      <Memory {...props} />
      {sources.length === 0 && (
        <div class="gw-section">
          <CopyExpression store={store} path={`[${node.id}]`} />
        </div>
      )}
    </>
  );
}

/** An op that is blamed in the backward pass has a sound gradient itself: its operands do not. */
function FlawedOperands({ store, numbers, value }: Props) {
  const flawed = [...new Set(value.producer.inputs)].filter(({ row }) =>
    isFlawed(numbers.stats(row, "grad")),
  );
  return (
    <GrowingList items={flawed}>
      {(input) => <ValueLink store={store} value={input} lead="Sent to" part="grad" />}
    </GrowingList>
  );
}

function OutputChoice({ store, value }: { store: Store; value: GraphValue }) {
  const node = value.producer;
  return (
    <label class="gw-output-choice">
      <span class="gw-muted">{node.outputs.length} outputs</span>
      <select
        class="gw-input"
        aria-label="Output"
        value={value.index}
        onChange={(event) => store.select(node, Number(event.currentTarget.value))}
      >
        {node.outputs.map((output) => (
          <option key={output.index} value={output.index}>
            {`${output.name}  ${typeText(output)}`}
          </option>
        ))}
      </select>
    </label>
  );
}

function TypeLine({ value, axes }: { value: GraphValue; axes: string | null }) {
  const { shape, dtype, device, placement, inferred } = value;
  if (shape === null && !dtype && !device) return null;
  const bytes = byteCount(value);
  return (
    <div class="gw-type-line">
      <b data-fact="shape" title={inferred ? "Inferred, not seen on an array" : "Shape"}>
        {inferred ? <u>{shapeText(shape)}</u> : shapeText(shape)}
      </b>{" "}
      {dtype && <span data-fact="dtype">{dtype}</span>}{" "}
      {device && <span data-fact="device">{device}</span>}{" "}
      {placement && <span data-fact="placement">{placement}</span>}{" "}
      {bytes !== null && <span data-fact="bytes">{formatBytes(bytes)}</span>}
      {axes && (
        <span data-fact="axes" title="The names of its axes">
          {axes}
        </span>
      )}
    </div>
  );
}

function Wiring({ store, graph, value }: Props) {
  const node = value.producer;
  const devices = new Set([value, ...node.inputs].map(({ device }) => device));
  const raised = graph.error?.node === node;
  const withDevice = devices.size > 1 || raised;
  const results = raised ? [] : graph.outputs.filter((output) => output.value === value);
  return (
    <>
      {node.inputs.length > 0 && (
        <Section title="Inputs" count={node.inputs.length}>
          <GrowingList key={node.id} items={node.inputs}>
            {(input, position) => (
              <ValueLink store={store} value={input} lead={position} withDevice={withDevice}>
                {position === node.overwrites && <Badge tone="warning">overwritten</Badge>}
              </ValueLink>
            )}
          </GrowingList>
        </Section>
      )}
      {node.bodies.length > 0 && (
        <Section title="Bodies" count={node.bodies.length}>
          <GrowingList key={node.id} items={node.bodies}>
            {(body) => <ClusterLink store={store} cluster={body} />}
          </GrowingList>
        </Section>
      )}
      {value.consumers.length + results.length > 0 && (
        <Section title="Consumers" count={value.consumers.length || undefined}>
          <GrowingList key={value.row} items={value.consumers}>
            {(consumer) => <NodeLink store={store} node={consumer} />}
          </GrowingList>
          {results.length > 0 && (
            <Facts entries={[["Graph output", results.map(({ name }) => name).join(", ")]]} />
          )}
        </Section>
      )}
    </>
  );
}

function SourceLine({ source: { file, line, text } }: { source: Source }) {
  return (
    <div class="gw-source">
      <div title={`${file}:${line}`}>
        {fileName(file)}:{line}
      </div>
      {text && <pre>{text}</pre>}
    </div>
  );
}

function Arguments({ node }: { node: GraphNode }) {
  const { attrs, backend } = node;
  const dot = dotEntries(node.dot);
  // A DOT file's attributes reach the model twice: as arguments, and as the drawing's style.
  const own = attrs.filter(([name]) => !node.dot || !Object.hasOwn(node.dot, name));
  const entries = backend ? [...own, ["backend", backend] as const] : own;
  return (
    <>
      {entries.length > 0 && (
        <Section title="Arguments">
          <Facts entries={entries} />
        </Section>
      )}
      {dot.length > 0 && (
        <Section title="Attributes">
          <Facts entries={dot} />
        </Section>
      )}
    </>
  );
}

function Memory({ store, graph, numbers, value }: Props) {
  const addresses = PARTS.flatMap((part) => {
    const address = numbers.summary(value.row, part)?.address;
    return address ? [[PART_NAMES[part], address] as const] : [];
  });
  const sharers = sharersOf(graph, numbers, value, "value");
  return (
    <>
      {addresses.length > 0 && (
        <Section title="Address">
          <Facts entries={addresses} />
        </Section>
      )}
      {sharers.length > 0 && (
        <Section title="Shares memory with" count={sharers.length}>
          <GrowingList key={value.row} items={sharers}>
            {(sharer) => (
              <ValueLink store={store} value={sharer.value}>
                {sharer.part === "grad" && <Badge>gradient</Badge>}
              </ValueLink>
            )}
          </GrowingList>
        </Section>
      )}
    </>
  );
}
