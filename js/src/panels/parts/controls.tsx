/** Small pieces that several panels are made of. */

import type { Signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { grouped } from "../../text/quantities";
import { Icon } from "../../theme/icon";

export type Tone = "neutral" | "accent" | "success" | "warning" | "danger" | "nan";

export function Badge(props: { tone?: Tone; title?: string; children: ComponentChildren }) {
  return (
    <span class="gw-pill" data-tone={props.tone ?? "neutral"} title={props.title}>
      {props.children}
    </span>
  );
}

export function Notice(props: { tone?: Tone; children: ComponentChildren }) {
  const tone = props.tone ?? "neutral";
  return (
    <div class="gw-notice" data-tone={tone} role="status">
      <Icon name={tone === "neutral" ? "info" : "warning"} size={14} />
      <div>{props.children}</div>
    </div>
  );
}

export function Section(props: {
  title: string;
  count?: number;
  aside?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section class="gw-section" aria-label={props.title}>
      <div class="gw-section-head">
        <h3>{props.title}</h3>
        {props.count !== undefined && <span class="gw-faint">{grouped(props.count)}</span>}
        {props.aside && <div class="gw-section-aside">{props.aside}</div>}
      </div>
      {props.children}
    </section>
  );
}

/** A choice that is on or off. Until a null one is made, `otherwise` holds. */
export function Toggle(props: {
  text: string;
  choice: Signal<boolean> | Signal<boolean | null>;
  otherwise?: boolean;
}) {
  const isOn = props.choice.value ?? props.otherwise ?? false;
  return (
    <button
      type="button"
      class="gw-button gw-quiet gw-toggle"
      aria-pressed={isOn}
      onClick={() => {
        props.choice.value = !isOn;
      }}
    >
      {props.text}
    </button>
  );
}

export function Facts({ entries }: { entries: readonly (readonly [string, ComponentChildren])[] }) {
  return (
    <dl class="gw-facts">
      {entries.map(([name, text]) => (
        <div key={name} data-fact={name}>
          <dt>{name}</dt>
          <dd>{text}</dd>
        </div>
      ))}
    </dl>
  );
}

const FIRST_ITEMS = 8;
const MORE_ITEMS = 100;

/** A value may have thousands of consumers, so a list grows only on request. */
export function GrowingList<T>(props: {
  items: readonly T[];
  children: (item: T, position: number) => ComponentChildren;
}) {
  const [limit, setLimit] = useState(FIRST_ITEMS);
  const rest = props.items.length - limit;
  return (
    <ul class="gw-list">
      {props.items.slice(0, limit).map((item, position) => (
        <li key={position}>{props.children(item, position)}</li>
      ))}
      {rest > 0 && (
        <li key="more">
          <button type="button" class="gw-text-button" onClick={() => setLimit(limit + MORE_ITEMS)}>
            {rest > MORE_ITEMS
              ? `Show ${MORE_ITEMS} more of ${grouped(rest)}`
              : `Show ${rest} more`}
          </button>
        </li>
      )}
    </ul>
  );
}

const ARROW_STEPS: Record<string, number> = {
  ArrowLeft: -1,
  ArrowUp: -1,
  ArrowRight: 1,
  ArrowDown: 1,
};

/** Moves the focus among a group's buttons by arrow key, and returns the one that got it. */
export function moveAmongButtons(event: KeyboardEvent): HTMLButtonElement | undefined {
  const step = ARROW_STEPS[event.key];
  if (!step) return undefined;
  event.preventDefault();
  const group = event.currentTarget as HTMLElement;
  const buttons = [...group.querySelectorAll<HTMLButtonElement>("button:enabled")];
  const next = buttons.at(
    (buttons.indexOf(event.target as HTMLButtonElement) + step) % buttons.length,
  );
  next?.focus();
  return next;
}

export function Tabs<T extends string>(props: {
  label: string;
  tabs: readonly { key: T; text: string; disabled?: boolean }[];
  current: T;
  onChoose: (key: T) => void;
}) {
  return (
    <div
      class="gw-tabs"
      role="tablist"
      aria-label={props.label}
      onKeyDown={(event) => moveAmongButtons(event)?.click()}
    >
      {props.tabs.map(({ key, text, disabled }) => (
        <button
          key={key}
          type="button"
          role="tab"
          aria-selected={key === props.current}
          tabIndex={key === props.current ? 0 : -1}
          disabled={disabled}
          onClick={() => props.onChoose(key)}
        >
          {text}
        </button>
      ))}
    </div>
  );
}
