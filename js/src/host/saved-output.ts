/** Puts a view's picture into the output that a notebook saves. The mirror of saved_output.py. */

import type { Host, Screenshot } from "./host";
import { outputsIn, savedClass } from "./outputs";
import type { WidgetModel } from "./widget-model";

/**
 * JupyterLab lets the page write the output itself. Only that works while a cell runs, and after
 * a reload, which forgets display ids. False if no such output was found.
 */
function writeToNotebook(model: WidgetModel, { png, width }: Screenshot): boolean {
  let found = false;
  for (const { outputs, index, data } of outputsIn(model.widget_manager?.context)) {
    const markup = data["text/html"];
    if (typeof markup !== "string" || !markup.slice(0, 200).includes(savedClass(model))) continue;
    const { body } = new DOMParser().parseFromString(markup, "text/html");
    const content = body.querySelector(".graphwidget-saved > div");
    if (!content) continue;
    found = true;
    const source = `data:image/png;base64,${png}`;
    content.innerHTML = `<img alt="The graph" width="${width}" src="${source}">`;
    if (body.innerHTML === markup) continue;
    const output = outputs.get(index).toJSON();
    const text = body.querySelector("p")?.textContent ?? "";
    outputs.set(index, { ...output, data: { "text/html": body.innerHTML, "text/plain": text } });
  }
  return found;
}

/** Returns the function that takes each new picture. */
export function savedOutput(
  model: WidgetModel,
  listen: WidgetModel["on"],
  connection: Host["connection"],
): (screenshot: Screenshot) => void {
  let latest: Screenshot | null = null;
  let unsent: Partial<Screenshot> | null = null;
  let isWaiting = false;
  let isAnnounced = false;

  // One at a time, or a busy kernel would come back to a picture of every step.
  function send() {
    if (!unsent || isWaiting || connection.peek() !== "kernel") return;
    if (model.widget_manager?.kernel === null) return;
    isWaiting = true;
    model.send({ type: "picture", ...unsent });
    unsent = null;
  }

  function save(screenshot: Screenshot) {
    latest = screenshot;
    if (!writeToNotebook(model, screenshot)) unsent = screenshot;
    else if (!isAnnounced) [unsent, isAnnounced] = [{}, true];
    send();
  }

  listen("msg:custom", ({ id }: { id?: string }) => {
    if (id === "picture lost" && latest) save(latest);
    if (id !== "picture taken") return;
    isWaiting = false;
    send();
  });
  return save;
}
