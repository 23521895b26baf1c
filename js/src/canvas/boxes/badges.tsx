/** Pills on a box's edges that say what is wrong with it, what it hides, and what its colour means. */

import { type Item, nodesIn } from "../../graph";
import { oncePer } from "../../graph/memo";
import type { Size } from "../../layout";
import type { GraphValue, Severity } from "../../protocol";
import type { Coloring } from "../../state/color/coloring";
import type { Remark } from "../../state/color/measures";
import { formatCount } from "../../text/short";
import type { Stage } from "../stage";
import { holds } from "./attributes";
import { shorten, textWidth } from "./text-width";

type Kind =
  | Severity
  | "origin"
  | "carrier"
  | "harmless"
  | "raised"
  | "differs"
  | "added"
  | "dropped"
  | "hits"
  | "gradient"
  | "zero"
  | "unknown"
  | "excluded";

/** With the weights that a group reads. */
function valuesOf(item: Item): Set<GraphValue> {
  if (item.kind === "value") return new Set([item.value]);
  if (item.kind === "node") return new Set(item.node.outputs);
  const isWeight = ({ producer }: GraphValue) => producer.kind === "parameter";
  return new Set(
    nodesIn(item).flatMap(({ inputs, outputs }) => [...outputs, ...inputs.filter(isWeight)]),
  );
}

/** Counted once per colouring, since a group may hold 100,000 nodes. */
const remarksBy = oncePer((coloring: Coloring) =>
  oncePer((item: Item): [Kind, string][] => {
    const values = valuesOf(item);
    const counts = new Map<Remark, number>();
    for (const value of values) {
      const remark = coloring.remark?.(value);
      if (remark) counts.set(remark, (counts.get(remark) ?? 0) + 1);
    }
    return [...counts].map(([remark, count]) => [
      remark.includes("zero") ? "zero" : "unknown",
      values.size > 1
        ? `${formatCount(count)} ${remark}${remark === "zero grad" && count > 1 ? "s" : ""}`
        : remark,
    ]);
  }),
);

function* badgesOf({ store, picture, hitCounts }: Stage, item: Item): Iterable<[Kind, string]> {
  const [drawn, tree] = [store.drawn.value, picture.peek()?.scene.tree];
  if (!drawn || !tree) return;
  const { graph, numbers } = drawn;
  const inside = item.kind === "group" ? " inside" : "";
  const fault = store.faultOf(item);
  if (fault?.origin)
    yield ["origin", fault.text.replace(/ here$|(?<= origin)$/, (end) => inside || end)];
  // An infinity that reaches no result is shown, but raises no alarm.
  else if (fault)
    yield [fault.text === "Inf" && !numbers.finding ? "harmless" : "carrier", fault.text];
  if (fault?.gradient) yield ["gradient", fault.gradient];
  if (holds(tree, item, graph.error?.node)) yield ["raised", `raised${inside}`];
  const problems = item.kind === "value" ? null : store.problemsOf(item);
  if (problems?.[0]) {
    const { severity, rule } = problems[0];
    yield [severity, `${problems.length > 1 ? `${problems.length} problems` : rule}${inside}`];
  }
  const first = graph.nodeById.get(numbers.comparison?.firstNodeId ?? -1);
  if (holds(tree, item, first)) yield ["differs", `first difference${inside}`];

  const rows = item.kind === "node" ? item.node.outputs.map(({ row }) => row) : [];
  if (rows.some((row) => numbers.comparison?.rows[row]?.partner === null)) yield ["added", "added"];
  if (rows.some((row) => numbers.keeping(row, "value")?.state === "dropped"))
    yield ["dropped", "not kept"];
  const coloring = store.coloring.value;
  if (coloring?.remark) {
    yield* remarksBy(coloring)(item);
    const kind = rows.map((row) => numbers.exclusion(row)?.kind).find(Boolean);
    const isAboutValues = ["value", "zeros"].includes(store.host.settings.color_by.value);
    if (kind && isAboutValues) yield ["excluded", kind === "mask" ? "masked" : kind];
  }
  const hits = item.kind === "group" && hitCounts.value.get(item);
  if (hits) yield ["hits", `${hits}`];
}

export function Badges({ stage, item, width }: { stage: Stage; item: Item; width: number }) {
  let left = width - 5;
  return (
    <>
      {[...badgesOf(stage, item)].map(([kind, text]) => {
        const span = textWidth(text, "title") * 0.8 + 11;
        left -= span + 3;
        return (
          <g key={text} class="gw-badge" data-badge={kind} transform={`translate(${left} -9)`}>
            <rect width={span} height={14} rx={7} />
            <text x={span / 2} y={10.4}>
              {text}
            </text>
          </g>
        );
      })}
    </>
  );
}

/** What the colour stands for. It hangs on the bottom edge, so that the shape keeps its place. */
export function Level({ stage, item, width, height }: { stage: Stage; item: Item } & Size) {
  const whole = stage.store.paintOf(item)?.text;
  if (!whole) return null;
  const text = shorten(whole, "note", width - 28);
  const span = textWidth(text, "note") + 12;
  return (
    <g class="gw-level" transform={`translate(${width - 8 - span} ${height - 4})`}>
      <rect width={span} height={15} rx={7.5} />
      <text x={span / 2} y={11.3}>
        {text}
      </text>
    </g>
  );
}
