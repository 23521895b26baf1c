/** How a whole tensor's elements are spread, with mask constants set aside. */

import type { Signal } from "@preact/signals";
import type { Profile } from "../../protocol";
import { roundedFloat } from "../../text/digits";
import { counted, grouped } from "../../text/quantities";

export function Histogram(props: { profile: Profile; logChoice: Signal<boolean | null> }) {
  const { histogram, masked } = props.profile;
  if (!histogram && !masked) return null;
  const counts = histogram?.counts ?? [];
  const total = counts.reduce((sum, count) => sum + count, 0);
  const log = props.logChoice.value ?? Math.max(...counts) > total / 3;
  return (
    <figure class="gw-histogram">
      <figcaption class="gw-section-head">
        <h3>Histogram</h3>
        <span class="gw-faint">whole tensor</span>
        {counts.length > 1 && (
          <button
            type="button"
            class="gw-button gw-quiet gw-push"
            aria-pressed={log}
            onClick={() => {
              props.logChoice.value = !log;
            }}
          >
            Log counts
          </button>
        )}
      </figcaption>
      {histogram && <Bars {...histogram} total={total} log={log} />}
      {masked && (
        <p class="gw-muted" data-masked={masked.count}>
          Leaves out {counted(masked.count, "mask constant")} (
          {[...new Set([masked.low, masked.high])].map((end) => roundedFloat(end)).join(" to ")}).
        </p>
      )}
    </figure>
  );
}

function Bars(props: NonNullable<Profile["histogram"]> & { total: number; log: boolean }) {
  const { low, high, counts, total, log } = props;
  const size = log ? Math.log1p : (count: number) => count;
  const tallest = size(Math.max(1, ...counts));
  if (low === high) {
    return (
      <p class="gw-muted">
        {counted(total, "element")}, equal to {roundedFloat(low)}.
      </p>
    );
  }
  const edge = (at: number) => low * (1 - at / counts.length) + high * (at / counts.length);
  const zeroAt = low / 2 / (low / 2 - high / 2);
  return (
    <>
      <div
        class="gw-bars"
        role="img"
        aria-label={`Histogram of ${counted(total, "element")}, from ${roundedFloat(low)} to ${roundedFloat(high)}`}
      >
        {counts.map((count, at) => (
          <div
            key={at}
            data-count={count}
            data-negative={edge(at + 0.5) < 0 || undefined}
            title={`${roundedFloat(edge(at))} to ${roundedFloat(edge(at + 1))}: ${grouped(count)}`}
          >
            {count > 0 && <i style={{ height: `${(100 * size(count)) / tallest}%` }} />}
          </div>
        ))}
      </div>
      <div class="gw-scale-ends">
        <span>{roundedFloat(low)}</span>
        {zeroAt > 0.22 && zeroAt < 0.78 && (
          <span class="gw-scale-zero" style={{ left: `${100 * zeroAt}%` }}>
            0
          </span>
        )}
        <span>{roundedFloat(high)}</span>
      </div>
    </>
  );
}
