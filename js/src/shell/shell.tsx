/** Arranges a view: the toolbar, the banners, the picture with its overlays, the dock, the timeline. */

import type { Signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { Canvas } from "../canvas/canvas";
import { exportPicture } from "../canvas/export/export-picture";
import { SHORTCUTS, ZOOM_STEP } from "../canvas/input/keys";
import type { Stage } from "../canvas/stage";
import {
  Banners,
  CallStepper,
  dockShareOf,
  Inspector,
  Problems,
  ProblemsButton,
  Search,
  Summary,
  SummaryButton,
  Timeline,
} from "../panels";
import { Breadcrumb } from "./breadcrumb";
import { Dock } from "./dock";
import type { createFullScreen } from "./full-screen";
import { FigureLegend, Legend } from "./legend";
import { IconButton } from "./menu";
import { Minimap } from "./minimap";
import { EdgeChoice, Status } from "./status";
import { Toolbar } from "./toolbar";

const shortcuts = (
  <dl>
    {SHORTCUTS.map(([keys, effect]) => [
      <dt key={keys}>{keys}</dt>,
      <dd key={effect}>{effect}</dd>,
    ])}
  </dl>
);

interface Props {
  stage: Stage;
  view: HTMLElement;
  fullScreen: ReturnType<typeof createFullScreen>;
  /** What floats over the picture until it is dismissed. */
  message: Signal<ComponentChildren>;
}

export function Shell({ stage, view, fullScreen, message }: Props) {
  const { store } = stage;
  const say = (content: ComponentChildren) => {
    message.value = content;
  };
  const dismiss = () => {
    say(null);
    store.focusCanvas();
  };
  return (
    <>
      <Toolbar
        store={store}
        isFullScreen={fullScreen.isOn.value}
        toggleFullScreen={fullScreen.toggle}
        download={(format) =>
          exportPicture(stage, view, format, <FigureLegend store={store} />).catch((error) =>
            say(error.message),
          )
        }
        showShortcuts={() => say(shortcuts)}
      >
        <Breadcrumb stage={stage} />
        <Search store={store} />
        <ProblemsButton store={store} />
        <SummaryButton store={store} />
      </Toolbar>
      <Banners store={store} />
      <Problems store={store} />
      <div class="gw-middle">
        <div class="gw-stage">
          <Canvas stage={stage} />
          <div class="gw-corner">
            <Minimap stage={stage} />
            <div class="gw-zoom gw-floating">
              <IconButton icon="plus" label="Zoom in" onClick={() => stage.zoomBy(ZOOM_STEP)} />
              <IconButton
                icon="minus"
                label="Zoom out"
                onClick={() => stage.zoomBy(1 / ZOOM_STEP)}
              />
              <IconButton icon="fit" label="Fit" onClick={stage.fit} />
            </div>
          </div>
          <div class="gw-toasts">
            <Status store={store} />
            <EdgeChoice stage={stage} />
            {message.value && (
              <div class="gw-toast gw-floating" role="status">
                {message.value}
                <IconButton icon="close" label="Dismiss" onClick={dismiss} />
              </div>
            )}
          </div>
        </div>
        {store.selection.value && (
          <Dock below={store.narrow.value} share={dockShareOf(store)}>
            <Inspector store={store} />
          </Dock>
        )}
      </div>
      <Legend store={store} />
      <Summary store={store} />
      <CallStepper store={store} />
      <Timeline store={store} />
    </>
  );
}
