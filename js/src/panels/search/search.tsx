/** The search box. Enter unfolds to one hit after another. */

import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { each, type Graph, type Steps } from "../../protocol";
import type { Store } from "../../state/store";
import { counted, grouped } from "../../text/quantities";
import { formatShape } from "../../text/short";
import { Icon } from "../../theme/icon";
import { useSteps } from "../parts/use-steps";
import { type Hit, search } from "./query";

const PAGE = 8;
const POPUP_WIDTH = 400;
const POPUP_MARGIN = 8;

function* find(graph: Graph | null, query: string): Steps<{ hits: Hit[]; set: Set<Hit> }> {
  const [hits, set] = [graph ? yield* search(graph, query) : [], new Set<Hit>()];
  yield* each(hits, (hit) => set.add(hit));
  return { hits, set };
}

export function Search({ store }: { store: Store }) {
  const graph = store.graph.value;
  const requests = store.searchRequests.value;
  const input = useRef<HTMLInputElement>(null);
  const popup = useRef<HTMLDivElement>(null);
  const listId = useId();
  const [query, setQuery] = useState("");
  const [open, setOpen] = useState(false);
  const [place, setPlace] = useState({ active: 0, visited: false });
  const found = useSteps(() => find(graph, query), [graph, query]);
  const hits = found?.hits ?? [];
  /** Enter was pressed before the hits were there. */
  const isAwaited = useRef(false);
  const active = Math.min(place.active, hits.length - 1);
  const asking = query.trim() !== "";

  useEffect(() => {
    if (hits.length > 0 || store.hits.peek().size > 0) store.hits.value = found?.set ?? new Set();
    if (found && isAwaited.current) visit(0);
    isAwaited.current &&= !found;
  }, [store, found]);

  useEffect(() => {
    if (requests === 0) return;
    input.current?.focus();
    input.current?.select();
  }, [requests]);

  // The list is wider than the box, and must stay inside a narrow view.
  useLayoutEffect(() => {
    if (!open) return;
    const view = popup.current?.closest(".graphwidget")?.getBoundingClientRect();
    const left = input.current?.getBoundingClientRect().left;
    if (!popup.current || !view || left === undefined) return;
    const width = Math.min(POPUP_WIDTH, view.width - 2 * POPUP_MARGIN);
    popup.current.style.width = `${width}px`;
    popup.current.style.left = `${Math.min(0, view.right - POPUP_MARGIN - width - left)}px`;
  }, [open]);

  const stepped = (by: number) => (active + by + hits.length) % hits.length;

  function visit(position: number) {
    const hit = hits[position];
    if (!hit) return;
    setPlace({ active: position, visited: true });
    setOpen(false);
    store.focus(hit);
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.isComposing) return;
    if (event.key === "Enter") {
      isAwaited.current = !found;
      visit(stepped(event.shiftKey ? -1 : Number(place.visited)));
    } else if ((event.key === "ArrowDown" || event.key === "ArrowUp") && hits.length > 0) {
      if (open) setPlace({ active: stepped(event.key === "ArrowUp" ? -1 : 1), visited: false });
      setOpen(true);
    } else if (event.key === "Escape") {
      setQuery("");
      store.focusCanvas();
    } else return;
    event.preventDefault();
    event.stopPropagation();
  }

  const first = Math.max(0, Math.min(active - PAGE / 2, hits.length - PAGE));
  const listing = open && hits.length > 0;
  return (
    <search class="gw-search">
      <Icon name="search" size={14} />
      <input
        ref={input}
        class="gw-input"
        role="combobox"
        aria-label="Search the graph"
        aria-autocomplete="list"
        aria-expanded={listing}
        aria-controls={listId}
        aria-activedescendant={listing ? `${listId}-${active}` : undefined}
        placeholder="Search"
        autocomplete="off"
        spellcheck={false}
        value={query}
        onInput={(event) => {
          isAwaited.current = false;
          setQuery(event.currentTarget.value);
          setPlace({ active: 0, visited: false });
          setOpen(true);
        }}
        onFocus={() => setOpen(true)}
        onClick={() => setOpen(true)}
        onBlur={() => setOpen(false)}
        onKeyDown={onKeyDown}
      />
      <span class="gw-search-count" role="status">
        {!asking && !open && <kbd>/</kbd>}
        {asking && place.visited && `${grouped(active + 1)}/`}
        {asking && (found ? grouped(hits.length) : "…")}
      </span>
      {open && (
        // biome-ignore lint/a11y/noStaticElementInteractions: only keeps the focus in the box
        <div
          ref={popup}
          class="gw-search-popup gw-floating"
          onMouseDown={(event) => event.preventDefault()}
        >
          {listing ? (
            <>
              <div
                id={listId}
                role="listbox"
                aria-label="Hits"
                onWheel={(event) => {
                  event.preventDefault();
                  const next = Math.max(
                    0,
                    Math.min(hits.length - 1, active + Math.sign(event.deltaY)),
                  );
                  setPlace({ active: next, visited: false });
                }}
              >
                {hits.slice(first, first + PAGE).map((hit, at) => (
                  <button
                    key={first + at}
                    id={`${listId}-${first + at}`}
                    type="button"
                    role="option"
                    tabIndex={-1}
                    aria-selected={first + at === active}
                    aria-posinset={first + at + 1}
                    aria-setsize={hits.length}
                    onClick={() => visit(first + at)}
                  >
                    <HitText hit={hit} />
                  </button>
                ))}
              </div>
              <div class="gw-search-foot">
                <span>{counted(hits.length, "hit")}</span>
                <span>
                  <kbd>↑</kbd> <kbd>↓</kbd> choose <kbd>Enter</kbd> go, then next
                </span>
              </div>
            </>
          ) : (
            <Help verdict={asking && (found ? "Nothing matches." : "Searching…")} />
          )}
        </div>
      )}
    </search>
  );
}

function HitText({ hit }: { hit: Hit }) {
  const [name, kind, within, shape] =
    "op" in hit
      ? [
          hit.name,
          hit.name.startsWith(hit.op) ? "" : hit.op,
          hit.cluster?.path,
          hit.outputs[0]?.shape,
        ]
      : [hit.path, hit.className ?? "cluster", "", null];
  return (
    <>
      <span class="gw-one-line">
        <b>{name}</b> <span class="gw-muted">{[kind, within].filter(Boolean).join(" · ")}</span>
      </span>
      <span class="gw-link-detail">{formatShape(shape ?? null)}</span>
    </>
  );
}

const EXAMPLES = [
  ["attn softmax", "names, ops and modules"],
  ["32x768", "sizes in a shape"],
  ["[1, 32, 768]", "a whole shape"],
  ["dtype:int", "one field: name, op, shape, dtype, device"],
] as const;

function Help({ verdict }: { verdict: string | false }) {
  return (
    <div class="gw-search-help">
      {verdict && <b>{verdict}</b>}
      {EXAMPLES.map(([example, meaning]) => (
        <div key={example}>
          <code>{example}</code>
          <span class="gw-muted">{meaning}</span>
        </div>
      ))}
    </div>
  );
}
