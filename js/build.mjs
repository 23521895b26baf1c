// Bundles the page into graphwidget/static. With --watch, again on every change.
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, watch, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const out = here("../graphwidget/static");
const bundledPackages = new Set();

function bundle(entry, format, define = {}) {
  const result = buildSync({
    entryPoints: [here(`src/${entry}`)],
    bundle: true,
    minify: true,
    write: false,
    target: "es2022",
    loader: { ".css": "text" },
    legalComments: "none",
    metafile: true,
    format,
    define,
  });
  for (const input of Object.keys(result.metafile.inputs)) {
    const name = input.match(/node_modules\/((@[^/]+\/)?[^/]+)/)?.[1];
    if (name) bundledPackages.add(name);
  }
  return result.outputFiles[0].text;
}

/** Of every package that went into the bundles, and of the engine, which ships none itself. */
function licenceTexts() {
  const read = (path) => readFileSync(here(path), "utf8");
  const engine = readdirSync(here("../licenses")).map((name) => read(`../licenses/${name}`));
  const packages = [...bundledPackages]
    .sort()
    .map((name) => `${name}\n\n${read(`node_modules/${name}/LICENSE`)}`);
  return [...packages, ...engine].join(`\n${"=".repeat(80)}\n\n`);
}

// A running kernel may read at any moment, so no file is ever half written.
function write(name, content) {
  const draft = `${out}/.${name}.${process.pid}`;
  writeFileSync(draft, content);
  renameSync(draft, `${out}/${name}`);
}

function build() {
  const engine = readFileSync(here("node_modules/@viz-js/viz/dist/viz-global.js"));
  const app = bundle("kernel-entry.ts", "esm");
  const page = bundle("page-entry.ts", "iife");
  const digest = createHash("sha256").update(app).update(engine).digest("hex").slice(0, 16);
  mkdirSync(out, { recursive: true });
  write("engine.js.gz", gzipSync(engine, { level: 9 }));
  write("app.js.gz", gzipSync(app, { level: 9 }));
  write("page.js", page);
  write("licenses.txt", licenceTexts());
  write("digest.txt", digest);
  const define = { BUILD_DIGEST: JSON.stringify(digest) };
  write("carrier.js", bundle("carrier.ts", "esm", define));
  write("loader.js", bundle("loader.ts", "esm", define));
}

build();
if (process.argv.includes("--watch")) {
  let timer;
  watch(here("src"), { recursive: true }, () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      try {
        build();
        console.log("rebuilt");
      } catch {
        // esbuild has printed the error; the last good bundle stays.
      }
    }, 50);
  });
}
