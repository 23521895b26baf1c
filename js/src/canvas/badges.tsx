/** Pills on a box's top edge that say what is wrong with it, or what it hides. */

import type { Item } from "../graph";
import type { Stage } from "./stage";
import { textWidth } from "./text";
import { holds } from "./traits";

type Kind = "origin" | "carrier" | "raised" | "differs" | "added" | "dropped" | "hits";

function* badgesOf({ store, picture, hitCounts }: Stage, item: Item): Iterable<[Kind, string]> {
  const [drawn, tree] = [store.drawn.value, picture.peek()?.scene.tree];
  if (!drawn || !tree) return;
  const { graph, numbers } = drawn;
  const inside = item.kind === "group" ? " inside" : "";
  const fault = store.faultOf(item);
  if (fault)
    yield fault.origin ? ["origin", `${fault.text} origin${inside}`] : ["carrier", fault.text];
  if (holds(tree, item, graph.error?.node)) yield ["raised", `raised${inside}`];
  const first = graph.nodeById.get(numbers.comparison?.firstNodeId ?? -1);
  if (holds(tree, item, first)) yield ["differs", `first difference${inside}`];

  const rows = item.kind === "node" ? item.node.outputs.map(({ row }) => row) : [];
  if (rows.some((row) => numbers.comparison?.rows[row]?.partner === null)) yield ["added", "added"];
  if (rows.some((row) => numbers.keeping(row, "value")?.state === "dropped"))
    yield ["dropped", "not kept"];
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
          <g key={kind} class="gw-badge" data-badge={kind} transform={`translate(${left} -9)`}>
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
