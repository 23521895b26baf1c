/** A Python expression that starts from whatever variable holds the graph on show. */

import { useEffect, useState } from "preact/hooks";
import type { Store } from "../../state/store";
import { CopyCode } from "./copy-code";

export function CopyExpression(props: {
  store: Store;
  /** What follows the graph, such as `[41].output.data[0, 3]`. */
  path: string;
  /** The number on screen, for when no variable leads to it. */
  literal?: string | null;
}) {
  const { host } = props.store;
  const numbers = props.store.numbers.value;
  const [answer, setAnswer] = useState<{ name: string | null; numbers: unknown } | null>(null);
  // A later cell may give the name to another graph, so it is asked for again before each use.
  const [uses, setUses] = useState(0);
  useEffect(() => {
    const request = new AbortController();
    host.graphName(request.signal).then(
      (name) => setAnswer({ name, numbers }),
      () => request.signal.aborted || setAnswer({ name: null, numbers }),
    );
    return () => request.abort();
  }, [numbers, uses]);

  if (!answer) return null;
  const name = answer.numbers === numbers ? answer.name : null;
  const code = name ? name + props.path : props.literal;
  if (!code) return null;
  const hint = !name
    ? "The number itself: no variable is known to hold this graph"
    : host.connection.value === "exported"
      ? `${name} is the graph that this page was saved from`
      : undefined;
  return <CopyCode code={code} hint={hint} onApproach={() => setUses(uses + 1)} />;
}
