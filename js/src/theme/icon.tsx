/** Line icons on a 16 × 16 grid. */

const PATHS = {
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.5 10.5l3 3",
  close: "M4 4l8 8M12 4l-8 8",
  check: "M3.5 8.5l3 3 6-7",
  up: "M4 10l4-4 4 4",
  down: "M4 6l4 4 4-4",
  left: "M10 4L6 8l4 4",
  right: "M6 4l4 4-4 4",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  copy: "M6 6h7.5v7.5H6zM10 3.5v-1H2.5V10h1",
  warning: "M8 2.5l6 10.5H2zM8 6.5v3M8 11.2v.1",
  info: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 7.5V11M8 5.2v.1",
  target: "M8 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M8 1.5V4M8 12v2.5M1.5 8H4M12 8h2.5",
  upstream: "M8 13.5v-5M8 8.5L4 3.5M8 8.5l4-5M3.5 6V3h3M12.5 6V3h-3",
  downstream: "M8 2.5v5M8 7.5l-4 5M8 7.5l4 5M3.5 10v3h3M12.5 10v3h-3",
  widen: "M2 8h12M5 5L2 8l3 3M11 5l3 3-3 3",
  fit: "M2.5 5.5v-3h3M10.5 2.5h3v3M13.5 10.5v3h-3M5.5 13.5h-3v-3M6 6h4v4H6z",
  openAll: "M5 5.5l3-3 3 3M5 10.5l3 3 3-3M3 8h10",
  foldAll: "M5 2.5l3 3 3-3M5 13.5l3-3 3 3M3 8h10",
  fullScreen: "M9.5 2.5h4v4M13.5 2.5L9 7M6.5 13.5h-4v-4M2.5 13.5L7 9",
  leaveFullScreen: "M13 7H9V3M13.5 2.5L9 7M3 9h4v4M2.5 13.5L7 9",
  download: "M8 2.5v8M5 7.5l3 3 3-3M3 13.5h10",
  table: "M2.5 3h11v10h-11zM2.5 6.5h11M2.5 9.75h11M6.5 3v10",
  more: "M3 8h.5M7.75 8h.5M12.5 8h.5",
  palette: "M8 2C5.5 5 3.5 7 3.5 9.5a4.5 4.5 0 0 0 9 0C12.5 7 10.5 5 8 2",
} as const;

export type IconName = keyof typeof PATHS;

export function Icon({ name, size = 16 }: { name: IconName; size?: number }) {
  return (
    <svg class="gw-icon" width={size} height={size} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
