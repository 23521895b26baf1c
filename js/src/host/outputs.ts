/** The cell outputs that belong to a view. Part of the loader, so it must stay small. */

import type { NotebookContext, WidgetModel } from "./widget-model";

const WIDGET_TYPE = "application/vnd.jupyter.widget-view+json";
/** A cell that is moved loses its view and gets another. */
const RETURN_MS = 1000;

/** Of the output that stands in for the view in a saved notebook. */
export const savedClass = (model: WidgetModel) => `graphwidget-saved-${model.get("_comm_id")}`;

/** Nothing where the host does not give access to its notebook. */
export function* outputsIn(notebook: NotebookContext | null | undefined) {
  for (const { outputs } of notebook?.model?.cells ?? []) {
    for (let index = 0; outputs && index < outputs.length; index++) {
      yield { outputs, index, data: outputs.get(index).data };
    }
  }
}

/**
 * Hides the saved output while `el` shows the view, and tells Python when the last of `elements`
 * has gone. Returns a function that shows the saved output again.
 */
export function followOutputs(
  model: WidgetModel,
  el: HTMLElement,
  elements: Set<HTMLElement>,
  unmounted: AbortSignal,
): () => void {
  const notebook = model.widget_manager?.context;
  const saved = `.${CSS.escape(savedClass(model))}`;
  const style = document.head.appendChild(document.createElement("style"));
  style.textContent = `${saved}{display:none}.jp-OutputArea-child:has(${saved}){display:none}`;
  elements.add(el);

  function isShown(): boolean {
    // A notebook that was closed keeps its outputs, and may be opened again.
    if (notebook?.isDisposed || [...elements].some((other) => other.isConnected)) return true;
    const names = (data: unknown) => (data as { model_id?: string })?.model_id;
    return [...outputsIn(notebook)].some(
      ({ data }) => names(data[WIDGET_TYPE]) === model.get("_comm_id"),
    );
  }

  unmounted.addEventListener("abort", () => {
    style.remove();
    elements.delete(el);
    setTimeout(() => {
      try {
        if (!isShown()) model.send({ type: "gone" });
      } catch {
        // The widget or the kernel has gone too.
      }
    }, RETURN_MS);
  });
  return () => style.remove();
}
