/** A Python expression with a button that copies it. */

import { useEffect, useRef, useState } from "preact/hooks";
import { Icon } from "../../theme/icon";

const CONFIRMATION_MS = 2500;

/** `field` holds the code, for where it can only be copied as a selection. */
function useCopy<Field extends HTMLInputElement | HTMLTextAreaElement>(code: string) {
  const field = useRef<Field>(null);
  const [outcome, setOutcome] = useState<"copied" | "selected" | null>(null);

  useEffect(() => {
    if (!outcome) return;
    const timer = setTimeout(() => setOutcome(null), CONFIRMATION_MS);
    return () => clearTimeout(timer);
  }, [outcome]);

  async function copy() {
    try {
      await navigator.clipboard.writeText(code);
      setOutcome("copied");
    } catch {
      // Sandboxed frames and plain HTTP have no clipboard API, but may still copy a selection.
      field.current?.focus();
      field.current?.select();
      setOutcome(document.execCommand("copy") ? "copied" : "selected");
    }
  }

  return { field, outcome, copy };
}

interface Props {
  code: string;
  /** The pointer or the keyboard has come to it. */
  onApproach?: () => void;
}

/** For code of several lines, which shows in the tooltip. */
export function CopyButton({ code, text, onApproach }: Props & { text: string }) {
  const { field, outcome, copy } = useCopy<HTMLTextAreaElement>(code);
  return (
    <>
      <textarea
        ref={field}
        class="gw-copy-source"
        readOnly
        tabIndex={-1}
        value={code}
        aria-label="Python code"
      />
      <button
        type="button"
        class="gw-button"
        title={code}
        onPointerEnter={onApproach}
        onFocus={onApproach}
        onClick={copy}
      >
        <Icon name={outcome === "copied" ? "check" : "copy"} size={14} />
        {outcome === "selected" ? "Press Ctrl+C" : text}
      </button>
    </>
  );
}

export function CopyCode(props: Props & { hint?: string | undefined }) {
  const { code } = props;
  const { field, outcome, copy } = useCopy<HTMLInputElement>(code);
  return (
    <div class="gw-copy" onPointerEnter={props.onApproach} onFocusIn={props.onApproach}>
      <input ref={field} readOnly value={code} title={props.hint} aria-label="Python expression" />
      <span role="status">
        {outcome === "copied" && "Copied"}
        {outcome === "selected" && "Press Ctrl+C"}
      </span>
      <button
        type="button"
        class="gw-button gw-quiet"
        aria-label="Copy as Python"
        title="Copy as Python"
        onClick={copy}
      >
        <Icon name={outcome === "copied" ? "check" : "copy"} size={14} />
      </button>
    </div>
  );
}
