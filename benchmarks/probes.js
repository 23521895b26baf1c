// Stopwatches that run inside the page. All times are in seconds.

const now = () => performance.now() / 1000;
const nextFrame = () => new Promise(requestAnimationFrame);
const READY = ".graphwidget[data-state=ready]";

function appears(find) {
  return new Promise((resolve) => {
    const observer = new MutationObserver(check);
    function check() {
      if (!find()) return;
      observer.disconnect();
      resolve();
    }
    observer.observe(document, { subtree: true, childList: true, attributeFilter: ["data-state"] });
    check();
  });
}

/** Until the frame that shows the change has been painted. */
async function painted() {
  await nextFrame();
  await new Promise((resolve) => setTimeout(resolve));
}

function click(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  const at = { clientX: x + width / 2, clientY: y + height / 2 };
  element.dispatchEvent(new MouseEvent("click", { bubbles: true, ...at }));
}

const tasks = [];
new PerformanceObserver((list) => tasks.push(...list.getEntries())).observe({ type: "longtask" });

globalThis.probes = {
  /** Since the start of navigation. */
  firstPicture: appears(() => document.querySelector(READY))
    .then(painted)
    .then(now),

  /** From running the active cell to a new picture in its output. */
  async runCell(picture) {
    const app = globalThis.jupyterapp;
    const cell = app.shell.currentWidget.content.activeCell.node;
    const old = cell.querySelector(picture);
    const start = now();
    void app.commands.execute("notebook:run-cell");
    await appears(() => ![null, old].includes(cell.querySelector(picture)));
    await painted();
    return now() - start;
  },

  /** From a click to the final geometry. Only graphwidget finishes after its click handler. */
  async settle(element) {
    const view = element.closest(".graphwidget");
    const start = now();
    click(element);
    if (view) await appears(() => view.matches(READY));
    document.body.getBoundingClientRect();
    return now() - start;
  },

  /** Clicks those that exist, each as soon as the one before is drawn, and times the last. */
  async settleLast(selectors) {
    let seconds;
    for (const selector of selectors) {
      const element = document.querySelector(selector);
      if (element) seconds = await this.settle(element);
    }
    return seconds;
  },

  async settleAndPaint(element) {
    const start = now();
    await this.settle(element);
    await painted();
    return now() - start;
  },

  /** The mean time of a frame, with one turn of the wheel in each. */
  async wheel(turns) {
    const canvas = document.querySelector(".gw-canvas");
    const { x, y, width, height } = canvas.getBoundingClientRect();
    const at = { clientX: x + width / 2, clientY: y + height / 2, cancelable: true };
    await nextFrame();
    const start = now();
    for (const turn of turns) {
      canvas.dispatchEvent(new WheelEvent("wheel", { ...at, ...turn }));
      await nextFrame();
    }
    return (now() - start) / turns.length;
  },

  /** The browser reports only tasks of 50 ms or more. */
  async longestTaskSince(start) {
    await painted();
    const later = tasks.filter(({ startTime }) => startTime / 1000 >= start);
    return Math.max(0.05, ...later.map(({ duration }) => duration / 1000));
  },

  /** One run of viz.js in a worker, given up after `cap`. */
  async vizRun(engine, dot, cap) {
    const run = `Viz.instance().then((viz) => postMessage(viz.render(${JSON.stringify(dot)}).status))`;
    const start = now();
    const worker = new Worker(URL.createObjectURL(new Blob([engine, ";", run])));
    const status = await new Promise((resolve, reject) => {
      worker.onmessage = ({ data }) => resolve(data);
      worker.onerror = reject;
      setTimeout(resolve, cap * 1000, "capped");
    });
    worker.terminate();
    return { status, seconds: now() - start };
  },
};
