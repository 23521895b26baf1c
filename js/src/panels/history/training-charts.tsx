/** A run at a glance: its loss, and all its layers over the steps. */

import { useState } from "preact/hooks";
import type { HistoryStep } from "../../host/host";
import type { Store } from "../../state/store";
import { useWidth } from "../parts/use-width";
import { Curve, StepRange } from "./curves";
import { LayerChart } from "./layer-chart";
import { layersOf } from "./layers";
import { lossesOf } from "./losses";
import { pointOf, shownPosition } from "./series";

const MOST_LOSSES = 2;
/** The room for all curves, and what each one's caption takes of it. */
const [CURVES_HEIGHT, CAPTION] = [118, 19];

const hasLayers = (history: readonly HistoryStep[]) =>
  history.some(({ graph }) => layersOf(graph, "grad").length);

const hasLoss = (history: readonly HistoryStep[]) => history.some((step) => lossesOf(step).length);

export const hasCharts = (history: readonly HistoryStep[]) =>
  hasLayers(history) || hasLoss(history);

function LossCurves({ store }: { store: Store }) {
  const [box, width] = useWidth<HTMLDivElement>();
  const [hovered, hover] = useState<number | null>(null);
  const history = store.host.history.value;
  const losses = history.map(lossesOf);
  const titles = [...new Set(losses.flat().map(({ title }) => title))].slice(0, MOST_LOSSES);
  return (
    <div ref={box} class="gw-losses">
      {titles.map((title) => (
        <Curve
          key={title}
          name="loss"
          title={title}
          points={history.map((step, at) =>
            pointOf(step, losses[at]?.find((loss) => loss.title === title)?.value, "value", "mean"),
          )}
          width={width}
          height={CURVES_HEIGHT / titles.length - CAPTION}
          position={hovered ?? shownPosition(history, store.numbers.value)}
          hover={hover}
          choose={(step) => store.host.update({ step })}
        />
      ))}
      <StepRange history={history} />
    </div>
  );
}

export function TrainingCharts({ store }: { store: Store }) {
  const history = store.host.history.value;
  return (
    <section class="gw-training" aria-label="Training">
      {hasLoss(history) && <LossCurves store={store} />}
      {hasLayers(history) && <LayerChart store={store} />}
    </section>
  );
}
