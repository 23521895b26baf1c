/** The two places where Graphviz can run: a worker, or else the main thread. */

import type { RenderResult, Viz } from "@viz-js/viz";

export interface Job {
  dot: string;
  format: "plain" | "json";
}

export interface Backend {
  /** Rejects if the engine has crashed, after which the backend is of no more use. */
  render(job: Job): Promise<RenderResult>;
  stop(): void;
}

type VizModule = { instance(): Promise<Viz> };

/**
 * Offers the UMD script a CommonJS `exports`, so that it ignores an AMD `define` on the page, and
 * hides the page's address, against which it would resolve its own name: `about:srcdoc` throws.
 */
const asExpression = (source: string) =>
  `((exports, module, document, location) => {\n${source}\n;return exports})({}, {}, undefined, { href: "file:///" })`;

const WORKER_LOOP = `.instance().then((viz) => {
  onmessage = ({ data }) => {
    try {
      postMessage({ result: viz.render(data.dot, { format: data.format }) });
    } catch (error) {
      postMessage({ crash: String(error) });
    }
  };
  postMessage({});
}, (error) => postMessage({ crash: String(error) }));`;

const scriptUrl = (text: string) =>
  URL.createObjectURL(new Blob([text], { type: "text/javascript" }));

export async function startBackend(source: string): Promise<Backend> {
  try {
    return await startWorker(source);
  } catch {
    return inThisThread(await (await evaluate(source)).instance());
  }
}

export function inThisThread(viz: Viz): Backend {
  return { render: async ({ dot, format }) => viz.render(dot, { format }), stop() {} };
}

/** A classic worker, since module workers fail on `file://` and in sandboxed pages. */
async function startWorker(source: string): Promise<Backend> {
  const url = scriptUrl(asExpression(source) + WORKER_LOOP);
  let worker: Worker | undefined;
  try {
    const started = new Worker(url);
    worker = started;
    await nextReply(started);
    return {
      render(job) {
        started.postMessage(job);
        return nextReply(started);
      },
      stop: () => started.terminate(),
    };
  } catch (error) {
    worker?.terminate();
    throw error;
  } finally {
    URL.revokeObjectURL(url);
  }
}

function nextReply(worker: Worker): Promise<RenderResult> {
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) =>
      data.crash ? reject(new Error(data.crash)) : resolve(data.result);
    // A page's security policy refuses a worker with an error event that has no message.
    worker.onerror = (event) => {
      event.preventDefault();
      reject(new Error(event.message || "the worker could not run"));
    };
  });
}

/** A page may forbid either way of running a text, so both are tried. */
async function evaluate(source: string): Promise<VizModule> {
  const url = scriptUrl(`export default ${asExpression(source)}`);
  try {
    return (await import(/* @vite-ignore */ url)).default;
  } catch {
    return new Function(`return ${asExpression(source)}`)();
  } finally {
    URL.revokeObjectURL(url);
  }
}
