/** The edits of the run on show, what they did to its outputs, and the way back. */

import { useEffect, useState } from "preact/hooks";
import type { Graph, Numbers, WhatIf } from "../../protocol";
import type { Store } from "../../state/store";
import { counted, grouped } from "../../text/quantities";
import { Banner } from "../banners/banner";
import { CopyButton } from "../parts/copy-code";
import { Outputs } from "./outputs";
import { RunButton } from "./run-button";

export function WhatIfBanner(props: {
  store: Store;
  graph: Graph;
  numbers: Numbers;
  whatIf: WhatIf;
}) {
  const { store, numbers, whatIf } = props;
  const verdicts =
    numbers.comparison?.rows.flatMap((row) => (row?.partner ? [row.value.verdict] : [])) ?? [];
  const count = (verdict: string) => verdicts.filter((each) => each === verdict).length;
  const unknown = count("not compared");
  return (
    <Banner
      kind="what-if"
      tone="accent"
      icon="info"
      title={`What if: ${whatIf.edits.join("; ")}.`}
      actions={
        <>
          <CopyPython store={store} whatIf={whatIf} />
          <RunButton store={store} action={{ action: "back" }}>
            Back to the original
          </RunButton>
        </>
      }
      below={<Outputs {...props} sample={whatIf.sample} />}
    >
      {counted(count("differs"), "value")} changed
      {unknown > 0 && `, and ${grouped(unknown)} could not be compared`}. A is the original, B the
      edited run.
    </Banner>
  );
}

function CopyPython({ store: { host }, whatIf }: { store: Store; whatIf: WhatIf }) {
  const [answer, setAnswer] = useState<{ code: string; whatIf: WhatIf } | null>(null);
  // A later cell may give the original's name to another graph.
  const [uses, setUses] = useState(0);
  useEffect(() => {
    const request = new AbortController();
    host.runs?.python(request.signal).then(
      (code) => setAnswer({ code, whatIf }),
      () => {},
    );
    return () => request.abort();
  }, [whatIf, uses]);
  if (answer?.whatIf !== whatIf) return null;
  return (
    <CopyButton text="Copy the Python" code={answer.code} onApproach={() => setUses(uses + 1)} />
  );
}
