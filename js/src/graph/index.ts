export { buildTree, prepareTrees, treeSteps } from "./build";
export { clusterFacts, type Facts, groupFacts, nodesWithWeights } from "./facts";
export * from "./items";
export { type Call, type Loop, loopsOf, type ShownCalls } from "./loops/find";
export { twinCluster, twinNode } from "./loops/twins";
export { resultsOf } from "./outputs";
export { downstream, neighbourhood, upstream } from "./reach";
export { byteCount, elementCount } from "./sizes";
export * from "./visibility";
