/** The surface that holds the picture and takes the pointer and the keys. */

import { useComputed, useSignal, useSignalEffect } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { shownAs } from "../graph";
import { itemOf, targetOf } from "../state/emphasis";
import { cursorId } from "./boxes/attributes";
import { FONT_FAMILY } from "./boxes/text-width";
import { Drawing } from "./drawing/drawing";
import { OverviewLabels } from "./drawing/overview-labels";
import { handleKey } from "./input/keys";
import { listenToPointer } from "./input/pointer";
import type { Stage } from "./stage";

function Viewport({ stage }: { stage: Stage }) {
  const element = useRef<SVGGElement>(null);
  const [picture, parts] = [stage.picture.value, stage.parts.value];
  const transform = useComputed(() => {
    const { x, y, k } = stage.zoom.camera.value;
    return `translate(${x} ${y}) scale(${k})`;
  });
  useLayoutEffect(() => {
    if (element.current) stage.onDrawn(element.current);
  }, [picture]);
  return (
    <g
      ref={element}
      class="gw-viewport"
      transform={transform}
      data-far={stage.far.value || undefined}
    >
      {parts && (
        <Drawing stage={stage} parts={parts} bare={stage.far.value && !stage.whole.value} />
      )}
    </g>
  );
}

export function Canvas({ stage }: { stage: Stage }) {
  const { store } = stage;
  const surface = useRef<HTMLDivElement>(null);
  const usingKeys = useSignal(false);

  useLayoutEffect(() => {
    const element = surface.current;
    const view = element?.closest(".graphwidget");
    if (!element || !view) return;
    const lifetime = new AbortController();
    // Asked of the root rather than with :focus-within, which fails in a window without focus.
    const hasFocus = () => view.contains((view.getRootNode() as Document).activeElement);
    const isWholePage = window.self === window.top && view.closest(".gw-fill") !== null;
    stage.zoom.attach(element, () => isWholePage || hasFocus());
    listenToPointer(stage, element, view, lifetime.signal);
    return () => lifetime.abort();
  }, [stage]);

  useSignalEffect(() => {
    if (store.canvasRequests.value > 0) surface.current?.focus({ preventScroll: true });
  });

  useSignalEffect(function putTheCursorOnTheSelection() {
    const [tree, selection] = [store.tree.peek(), store.selection.value];
    const item = tree && selection && itemOf(tree, targetOf(selection));
    if (item) stage.cursor.value = shownAs(item, store.open.peek()).key;
  });

  /** The surface alone holds the focus, since the boxes come and go. */
  function onFocusIn({ target }: FocusEvent) {
    const key = target instanceof SVGElement ? target.dataset.key : undefined;
    if (key === undefined) return;
    stage.cursor.value = key;
    surface.current?.focus({ preventScroll: true });
  }

  function onKeyDown(event: KeyboardEvent) {
    const isOurs =
      event.target === surface.current && !event.metaKey && event.ctrlKey === event.altKey;
    if (!isOurs || !handleKey(stage, event)) return;
    usingKeys.value = true;
    event.preventDefault();
  }

  const cursor = stage.cursor.value;
  return (
    <div
      ref={surface}
      class="gw-canvas"
      role="tree"
      tabIndex={0}
      aria-label={`Graph ${store.graph.value?.name ?? ""}`}
      aria-activedescendant={cursor === null ? undefined : cursorId(stage.id, cursor)}
      data-keys={usingKeys.value || undefined}
      onFocusIn={onFocusIn}
      onKeyDown={onKeyDown}
      onPointerDown={() => {
        usingKeys.value = false;
      }}
    >
      <svg class="gw-drawing" role="none" font-family={FONT_FAMILY}>
        <Viewport stage={stage} />
        <OverviewLabels stage={stage} />
      </svg>
    </div>
  );
}
