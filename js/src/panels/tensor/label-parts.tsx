/** Labels as they appear beside numbers. They are users' text, in any script. */

import type { Words } from "./labels";
import type { Index } from "./slice";

/** Its background shows a leading space, which makes another token of the same word. */
export function Word({ text, axis }: { text: string; axis?: number }) {
  if (!text) return null;
  return (
    <bdi class="gw-word" title={text} data-axis-label={axis}>
      {text}
    </bdi>
  );
}

/** An element's labels, each after the name of its axis. */
export function LabelsAt({ words, index }: { words: Words; index: Index }) {
  const entries = index.flatMap((_, axis) => {
    const text = words.label(axis, index);
    return text ? [{ axis, text }] : [];
  });
  if (entries.length === 0) return null;
  return (
    <span class="gw-labels-at">
      {entries.map(({ axis, text }) => (
        <span key={axis}>
          <span class="gw-muted">{words.nameOf(axis)}</span> <Word text={text} axis={axis} />
        </span>
      ))}
    </span>
  );
}
