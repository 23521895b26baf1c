/** The row above the picture. */

import type { ComponentChildren } from "preact";
import { hasCosts } from "../panels";
import { type ColorBy, type Direction, isCostColoring } from "../protocol";
import type { ViewStore } from "../state/view-store";
import { Icon } from "../theme/icon";
import { IconButton, Menu, MenuItem } from "./menu";

const COLOURINGS: Record<ColorBy, string> = {
  op: "Op family",
  device: "Device",
  backend: "Backend",
  dtype: "Dtype",
  value: "Value size",
  grad: "Gradient norm",
  update: "Update ratio",
  zeros: "Share of zeros",
  bytes: "Bytes",
  flops: "FLOPs",
  time: "Time",
  saved: "Saved for backward",
  error: "Error",
  custom: "Custom",
};

const DIRECTIONS: readonly (readonly [Direction, string])[] = [
  ["TB", "Top to bottom"],
  ["LR", "Left to right"],
];

function ColorMenu({ store }: { store: ViewStore }) {
  const { host, numbers, narrow } = store;
  const current = host.settings.color_by.value;
  const isOffered = (name: ColorBy) =>
    (name !== "error" || numbers.value?.comparison) &&
    (name !== "update" || host.history.value.length > 0) &&
    (!isCostColoring(name) || hasCosts(store)) &&
    (name !== "custom" || host.settings._custom_colors.value);
  return (
    <Menu
      label="Colour by"
      face={
        <>
          <Icon name="palette" />
          {!narrow.value && COLOURINGS[current]}
          {!narrow.value && <Icon name="down" size={12} />}
        </>
      }
    >
      {(Object.keys(COLOURINGS) as ColorBy[]).filter(isOffered).map((name) => (
        <MenuItem
          key={name}
          choice={{ kind: "radio", checked: name === current }}
          onClick={() => host.update({ color_by: name })}
        >
          {COLOURINGS[name]}
        </MenuItem>
      ))}
    </Menu>
  );
}

interface ToolbarProps {
  store: ViewStore;
  /** What goes before the buttons. */
  children: ComponentChildren;
  isFullScreen: boolean;
  toggleFullScreen(): void;
  download(format: "svg" | "png"): void;
  showShortcuts(): void;
}

export function Toolbar({ store, children, isFullScreen, ...actions }: ToolbarProps) {
  const { settings, update } = store.host;
  const option = (name: "show_values" | "show_constants" | "show_shape_ops", text: string) => (
    <MenuItem
      choice={{ kind: "checkbox", checked: settings[name].value }}
      onClick={() => update({ [name]: !settings[name].value })}
    >
      {text}
    </MenuItem>
  );
  return (
    <div class="gw-toolbar" role="toolbar" aria-label="Graph view">
      {children}
      <ColorMenu store={store} />
      <span class="gw-divider" />
      <IconButton icon="openAll" label="Open all" onClick={store.openAll} />
      <IconButton icon="foldAll" label="Fold all" onClick={store.foldAll} />
      <IconButton
        icon={isFullScreen ? "leaveFullScreen" : "fullScreen"}
        label={isFullScreen ? "Leave full screen" : "Full screen"}
        onClick={actions.toggleFullScreen}
      />
      <Menu label="More" face={<Icon name="more" />}>
        {DIRECTIONS.map(([direction, text]) => (
          <MenuItem
            key={direction}
            choice={{ kind: "radio", checked: settings.direction.value === direction }}
            onClick={() => update({ direction })}
          >
            {text}
          </MenuItem>
        ))}
        <hr />
        {option("show_values", "Show values")}
        {option("show_constants", "Show weights and constants")}
        {option("show_shape_ops", "Show shape ops")}
        <hr />
        <MenuItem icon="download" onClick={() => actions.download("svg")}>
          Download SVG
        </MenuItem>
        <MenuItem icon="download" onClick={() => actions.download("png")}>
          Download PNG
        </MenuItem>
        <hr />
        <MenuItem icon="info" onClick={actions.showShortcuts}>
          Keyboard shortcuts
        </MenuItem>
      </Menu>
    </div>
  );
}
