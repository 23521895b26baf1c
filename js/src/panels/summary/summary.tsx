/** The table of modules and their costs. A row and its box select each other. */

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Graph, SummaryRow, SummaryTable } from "../../protocol";
import { targetOf } from "../../state/emphasis";
import type { Store } from "../../state/store";
import { Icon } from "../../theme/icon";
import { moveAmongButtons } from "../parts/controls";
import { NO_CALL, RunButton } from "../reruns/run-button";
import { linesOf, type Order, rowOf, targetsOf } from "./rows";

const INDENT = 12;

/** A drawing has no costs. */
export const hasCosts = ({ graph }: Store) =>
  Boolean(graph.value?.nodes.length && !graph.value.dot);

export function SummaryButton({ store }: { store: Store }) {
  if (!hasCosts(store)) return null;
  return (
    <button
      type="button"
      class="gw-button gw-quiet"
      title="Summary: parameters, FLOPs, memory and time by module"
      aria-label="Summary"
      aria-pressed={store.showsSummary.value}
      onClick={() => {
        store.showsSummary.value = !store.showsSummary.value;
      }}
    >
      <Icon name="table" />
    </button>
  );
}

export function ProfileButton({ store }: { store: Store }) {
  const hasCall = (store.numbers.value?.callSeconds ?? null) !== null;
  // A step of a history is sent once, so its times could not follow.
  if (store.host.history.value.length) return null;
  return (
    <RunButton
      store={store}
      action={{ action: "profile" }}
      obstacle={hasCall ? undefined : NO_CALL}
    >
      Measure time
    </RunButton>
  );
}

function Table({ store, graph, table }: { store: Store; graph: Graph; table: SummaryTable }) {
  const [chosen, setOrder] = useState<Order | null>(null);
  const body = useRef<HTMLTableSectionElement>(null);
  const order = chosen && chosen.column < table.titles.length ? chosen : null;
  const lines = useMemo(() => linesOf(table, order), [table, order]);
  const selected = store.selection.value && targetOf(store.selection.value);
  const current = selected && rowOf(table, selected);
  const firstNumber = table.titles.length - (table.rows[0]?.numbers.length ?? 0);
  const isNumber = (column: number) => column >= firstNumber || undefined;

  // Not by `scrollIntoView`, which would scroll the notebook too.
  useLayoutEffect(() => {
    const row = body.current?.querySelector<HTMLElement>('[aria-selected="true"]');
    const pane = row?.closest(".gw-summary-rows");
    if (!row || !pane) return;
    const [top, margin] = [row.offsetTop - pane.scrollTop, row.offsetHeight];
    if (top < margin || top > pane.clientHeight - 2 * margin)
      pane.scrollTop = row.offsetTop - (pane.clientHeight - margin) / 2;
  }, [selected]);

  /** Numbers sort from the largest first. A third click goes back to the model's own order. */
  function sortBy(column: number) {
    const isDescending = column >= firstNumber;
    if (order?.column !== column) setOrder({ column, isDescending });
    else
      setOrder(
        order.isDescending === isDescending ? { column, isDescending: !isDescending } : null,
      );
    body.current?.closest(".gw-summary-rows")?.scrollTo({ top: 0 });
  }

  /** Each further click on a line of like blocks goes to the next of them. */
  function select(row: SummaryRow) {
    const targets = targetsOf(graph, row);
    const next = targets[((selected ? targets.indexOf(selected) : -1) + 1) % targets.length];
    if (next) store.focus(next);
  }

  const direction = order?.isDescending ? "descending" : "ascending";
  return (
    <table>
      <thead>
        <tr>
          {table.titles.map((title, column) => (
            <th
              key={title}
              data-number={isNumber(column)}
              aria-sort={order?.column === column ? direction : undefined}
            >
              <button type="button" onClick={() => sortBy(column)}>
                {title}
                {order?.column === column && (
                  <Icon name={order.isDescending ? "down" : "up"} size={12} />
                )}
              </button>
            </th>
          ))}
        </tr>
      </thead>
      <tbody ref={body} onKeyDown={moveAmongButtons}>
        {lines.map(({ row, path }, position) => (
          <tr
            key={row.parts[0]}
            data-summary-row={row.parts[0]}
            aria-selected={row === current}
            onClick={() => select(row)}
          >
            <td>
              <button
                type="button"
                title={path}
                tabIndex={(current ? row === current : position === 0) ? 0 : -1}
                style={{ marginLeft: order ? 0 : row.level * INDENT }}
              >
                {order ? path : row.cells[0]}
              </button>
            </td>
            {row.cells.slice(1).map((cell, at) => (
              <td key={at} data-number={isNumber(at + 1)} data-zero={cell === "0" || undefined}>
                {cell}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
      <tfoot>
        <tr>
          {table.total.map((cell, column) => (
            <td key={column} data-number={isNumber(column)}>
              {cell}
            </td>
          ))}
        </tr>
      </tfoot>
    </table>
  );
}

export function Summary({ store }: { store: Store }) {
  const shown = store.showsSummary.value && hasCosts(store) && store.host.shown.value;
  if (!shown) return null;
  const costs = store.costsOf(shown);
  const isKnown = typeof costs !== "string";
  return (
    <section class="gw-summary" aria-label="Summary">
      <div class="gw-summary-rows">
        {isKnown && <Table store={store} graph={shown.graph} table={costs.table} />}
      </div>
      <div class="gw-summary-notes">
        <span>{isKnown ? costs.table.notes.join(" ") : costs}</span>
        <ProfileButton store={store} />
      </div>
    </section>
  );
}
