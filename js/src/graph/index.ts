export { buildTree } from "./build";
export { clusterFacts, type Facts, groupFacts } from "./facts";
export * from "./items";
export { resultsOf } from "./outputs";
export { downstream, neighbourhood, upstream } from "./reach";
export { byteCount, elementCount } from "./sizes";
export * from "./visibility";
