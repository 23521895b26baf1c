/** Finds the loss in each kept step of a run. */

import { elementCount } from "../../graph";
import type { Shown } from "../../host/host";
import type { GraphValue } from "../../protocol";

/** `Losses` in graphwidget/model/facts/gradients.py. */
interface Losses {
  values: readonly number[];
  scaled: boolean;
}

const recorded = ({ numbers }: Shown) => numbers.annotations.ofGraph<Losses>("losses");

export const hasScaledGradients = (step: Shown) => recorded(step)?.scaled ?? false;

/** A graph that was pushed does not say which is its loss, so a lone scalar keeps its own name. */
export function lossesOf(step: Shown): { title: string; value: GraphValue }[] {
  const { values, outputs } = step.graph;
  const known = recorded(step)?.values.flatMap((row) => values[row] ?? []);
  const title = hasScaledGradients(step) ? "Unscaled loss" : "Loss";
  if (known) return known.map((value, at) => ({ title: at ? `${title} ${at + 1}` : title, value }));
  const scalars = outputs.filter(({ value }) => elementCount(value) === 1);
  const named = scalars.find(({ name }) => name === "loss");
  if (named) return [{ title: "Loss", value: named.value }];
  return scalars.length === 1 ? scalars.map(({ name, value }) => ({ title: name, value })) : [];
}
