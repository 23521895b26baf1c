import fc from "fast-check";
import { test } from "vitest";
import { buildTree } from "../../src/graph";
import type { Graph, GraphNode } from "../../src/protocol";
import { checkScene, newComposer, requestFor } from "./checks";
import { anyGraph } from "./graphs";

const view = fc.record({
  direction: fc.constantFrom("TB", "LR", "BT", "RL" as const),
  showValues: fc.boolean(),
  showConstants: fc.boolean(),
  foldShapeOps: fc.constantFrom(null, { except: new Set<GraphNode>() }),
  // Three states in a row, so that what a toggle keeps is checked too.
  folds: fc.array(fc.array(fc.nat(30), { maxLength: 4 }), { minLength: 3, maxLength: 3 }),
});

function holdsFor(graphs: fc.Arbitrary<Graph>, numRuns: number) {
  const property = fc.asyncProperty(
    graphs,
    view,
    async (graph, { direction, folds, ...options }) => {
      const tree = buildTree(graph, options);
      const { composer } = newComposer();
      for (const fold of folds) {
        const folded = new Set(fold.map((choice) => choice % tree.groups.length));
        const open = new Set(tree.groups.filter((_, i) => !folded.has(i)).map(({ key }) => key));
        checkScene(await composer.layout(requestFor(tree, { open, direction })));
      }
    },
  );
  return fc.assert(property, { seed: 7, numRuns, endOnFailure: true });
}

test("any graph is drawn truly, whatever is open", () => holdsFor(anyGraph(), 150), 120_000);

test("so is a graph with sections and bundles", () => {
  const large = anyGraph({ maxNodes: 260, maxInputs: 2, cyclic: false });
  return holdsFor(
    large.filter((graph) => graph.nodes.length > 150),
    4,
  );
}, 120_000);

test("so is a DOT file", () => {
  const styled = anyGraph({ maxNodes: 16 }).map((graph) => {
    for (const node of graph.nodes) {
      node.name = `node ${node.id}`;
      node.bodies = [];
      node.dot = { shape: ["box", "ellipse", "record"][node.id % 3] };
      node.edgeAttrs = { 0: { label: "a label" }, 1: { dir: "both", constraint: "false" } };
    }
    return { ...graph, dot: { directed: true, attrs: {}, groups: [] } };
  });
  return holdsFor(styled, 50);
}, 120_000);
