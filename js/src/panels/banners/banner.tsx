import type { ComponentChildren } from "preact";
import { Icon, type IconName } from "../../theme/icon";
import type { Tone } from "../parts/controls";

export function Banner(props: {
  kind: string;
  tone: Tone;
  icon: IconName;
  title?: string;
  /** It explains the banner before it, which is the alert. */
  isSequel?: boolean;
  actions?: ComponentChildren;
  below?: ComponentChildren;
  children?: ComponentChildren;
}) {
  const isFault = props.tone === "danger" || props.tone === "nan";
  return (
    <div class="gw-banner" data-banner={props.kind} data-tone={props.tone}>
      <div class="gw-banner-row">
        <Icon name={props.icon} />
        <div class="gw-banner-text" role={isFault && !props.isSequel ? "alert" : "status"}>
          {props.title && <b>{props.title} </b>}
          {props.children}
        </div>
        {props.actions}
      </div>
      {props.below}
    </div>
  );
}

export function ShowButton({ text, onClick }: { text: string; onClick: () => void }) {
  return (
    <button type="button" class="gw-button" onClick={onClick}>
      <Icon name="target" size={14} />
      {text}
    </button>
  );
}
