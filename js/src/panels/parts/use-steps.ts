import { useEffect, useMemo, useState } from "preact/hooks";
import { inSlices, oneSlice, type Steps } from "../../protocol";

/** As `useMemo`, but long work goes on in slices. Null until it is done. */
export function useSteps<T>(start: () => Steps<T>, inputs: readonly unknown[]): T | null {
  const [, redraw] = useState<object>();
  const work = useMemo(() => {
    const steps = start();
    return { steps, last: oneSlice(steps) };
  }, inputs);
  useEffect(() => {
    if (work.last.done) return;
    const stop = new AbortController();
    inSlices(work.steps, stop.signal).then(
      (value) => {
        work.last = { done: true, value };
        redraw(work);
      },
      (error) => stop.signal.aborted || reportError(error),
    );
    return () => stop.abort();
  }, [work]);
  return work.last.done ? work.last.value : null;
}
