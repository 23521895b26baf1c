/** A button that drops a menu. */

import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Icon, type IconName } from "../theme/icon";

export function IconButton(props: { icon: IconName; label: string; onClick(): void }) {
  const { icon, label, onClick } = props;
  return (
    <button
      type="button"
      class="gw-button gw-quiet"
      title={label}
      aria-label={label}
      onClick={onClick}
    >
      <Icon name={icon} />
    </button>
  );
}

interface ItemProps {
  children: ComponentChildren;
  icon?: IconName;
  /** Left out for a plain command. */
  choice?: { kind: "radio" | "checkbox"; checked: boolean };
  onClick(): void;
}

export function MenuItem({ children, icon, choice, onClick }: ItemProps) {
  const shown = choice?.checked ? "check" : icon;
  const aria = choice
    ? ({ role: `menuitem${choice.kind}`, "aria-checked": choice.checked } as const)
    : ({ role: "menuitem" } as const);
  return (
    <button type="button" class="gw-menu-item" tabIndex={-1} onClick={onClick} {...aria}>
      <span class="gw-menu-mark">{shown && <Icon name={shown} size={14} />}</span>
      {children}
    </button>
  );
}

interface MenuProps {
  label: string;
  face: ComponentChildren;
  children: ComponentChildren;
}

export function Menu({ label, face, children }: MenuProps) {
  const isOpen = useSignal(false);
  const holder = useRef<HTMLDivElement>(null);
  const items = () => [...(holder.current?.querySelectorAll<HTMLElement>(".gw-menu-item") ?? [])];

  useLayoutEffect(() => {
    if (isOpen.value) items()[0]?.focus({ preventScroll: true });
  }, [isOpen.value]);

  function close() {
    holder.current?.querySelector("button")?.focus({ preventScroll: true });
    isOpen.value = false;
  }

  function onKeyDown(event: KeyboardEvent) {
    const all = items();
    const at = all.indexOf(event.target as HTMLElement);
    const next = { ArrowDown: (at + 1) % all.length, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
    if (next !== undefined) all.at(next)?.focus();
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  function onFocusOut({ relatedTarget }: FocusEvent) {
    if (!holder.current?.contains(relatedTarget as Node | null)) isOpen.value = false;
  }

  // Safari gives buttons no focus on a click; the holder then takes it, and the menu stays open.
  return (
    <div ref={holder} class="gw-menu-holder" tabIndex={-1} onFocusOut={onFocusOut}>
      <button
        type="button"
        class="gw-button gw-quiet"
        title={label}
        aria-label={label}
        aria-haspopup="menu"
        aria-expanded={isOpen.value}
        onClick={() => {
          isOpen.value = !isOpen.value;
        }}
      >
        {face}
      </button>
      {isOpen.value && (
        <div
          class="gw-menu gw-floating"
          role="menu"
          aria-label={label}
          onKeyDown={onKeyDown}
          onClick={close}
        >
          {children}
        </div>
      )}
    </div>
  );
}
