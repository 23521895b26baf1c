/** Tells a graph's results from the cache that a language model returns beside them. */

import type { Graph } from "../protocol";
import { oncePer } from "./memo";

/** As transformers names them, and as its exports to ONNX do. */
const CACHE = /^(cache|cache_params|past_key_values|presents?)([.[]|$)|^present_(key|value)/;

/** The outputs without the cache. If there is nothing else, the cache is the result. */
export const resultsOf = oncePer(({ outputs }: Graph): ReadonlySet<Graph["outputs"][number]> => {
  const results = outputs.filter(({ name }) => !CACHE.test(name));
  return new Set(results.length ? results : outputs);
});
