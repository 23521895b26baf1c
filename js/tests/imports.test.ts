/** Plants forbidden imports in a scratch project, to see that `npm run lint` reports them. */

import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { expect, test } from "vitest";
import config from "../biome.json";

/** `imports` maps a file to the module that it imports. Returns the linter's complaints. */
function lint(imports: Record<string, string>): string[] {
  const project = mkdtempSync(join(tmpdir(), "imports-"));
  try {
    for (const name of ["biome.json", "package.json"]) cpSync(name, join(project, name));
    for (const [file, from] of Object.entries(imports)) {
      const path = join(project, "src", file);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, `import type { A as B } from "${from}";\nexport type A = B[];\n`);
    }
    const biome = resolve("node_modules/@biomejs/biome/bin/biome");
    const { stdout } = spawnSync(process.execPath, [biome, "lint", "--reporter=github", "."], {
      cwd: project,
      encoding: "utf8",
    });
    const errors = stdout.matchAll(/^::error title=lint\/\w+\/(\w+),file=.*?src\/([^,]+)/gm);
    return [...errors].map(([, rule, file]) => `${rule} ${file}`).sort();
  } finally {
    rmSync(project, { recursive: true });
  }
}

test("a folder may import only the layers below it", () => {
  const forbidden = {
    "canvas/boxes/a.ts": "../../panels",
    "canvas/c.ts": "../panels/parts/links",
    "graph/a.ts": "../layout",
    "panels/tensor/a.ts": "../../canvas/stage",
    "panels/tensor/b.ts": "../../shell/menu",
    "protocol/a.ts": "../graph/items",
  };
  const allowed = { "canvas/d.ts": "../state/store", "shell/a.ts": "../canvas/stage" };
  expect(lint({ ...forbidden, ...allowed })).toEqual(
    Object.keys(forbidden).map((file) => `noRestrictedImports ${file}`),
  );
});

test("a cycle is an error, even one of types", () => {
  expect(lint({ "graph/a.ts": "./b", "graph/b.ts": "./a" })).toEqual([
    "noImportCycles graph/a.ts",
    "noImportCycles graph/b.ts",
  ]);
});

test("every folder but the top one has a rule", () => {
  const folders = readdirSync("src").filter((name) => !name.includes(".") && name !== "shell");
  expect(config.overrides.flatMap(({ includes }) => includes).sort()).toEqual(
    folders.map((name) => `src/${name}/**`),
  );
});
