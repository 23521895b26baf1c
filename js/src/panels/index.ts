import banners from "./banners/banners.css";
import comparison from "./comparison/comparison.css";
import details from "./details/details.css";
import history from "./history/history.css";
import training from "./history/training-charts.css";
import inspector from "./inspector/inspector.css";
import parts from "./parts/parts.css";
import problems from "./problems/problems.css";
import reruns from "./reruns/reruns.css";
import search from "./search/search.css";
import summary from "./summary/summary.css";
import meaning from "./tensor/meaning.css";
import tensor from "./tensor/tensor.css";

export { Banners } from "./banners/banners";
export { CallStepper } from "./calls/call-stepper";
export { DetailsTable, detailsSize } from "./details/details-table";
export { Timeline } from "./history/timeline";
export { dockShareOf } from "./inspector/dock-share";
export { Inspector } from "./inspector/inspector";
export { useSteps } from "./parts/use-steps";
export { Problems, ProblemsButton } from "./problems/problems";
export { Search } from "./search/search";
export { hasCosts, ProfileButton, Summary, SummaryButton } from "./summary/summary";

const SHEETS = [
  parts,
  inspector,
  tensor,
  meaning,
  details,
  banners,
  problems,
  reruns,
  comparison,
  search,
  history,
  training,
  summary,
];

/** Nested under the root, to outrank hosts' rules such as `.jp-OutputArea-output dt`. */
export const panelStyles = `.graphwidget {${SHEETS.join("\n")}}`;
