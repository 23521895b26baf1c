/** The inspector's title, with the actions on the selection. */

import type { ComponentChildren } from "preact";
import type { GraphCluster, GraphNode } from "../../protocol";
import type { Reach, Store } from "../../state/store";
import { Icon, type IconName } from "../../theme/icon";
import { isWidened, toggleWidth } from "./dock-share";

function Action(props: { label: string; icon: IconName; pressed?: boolean; onClick: () => void }) {
  return (
    <button
      type="button"
      class="gw-button gw-quiet"
      aria-label={props.label}
      title={props.label}
      aria-pressed={props.pressed}
      onClick={props.onClick}
    >
      <Icon name={props.icon} />
    </button>
  );
}

export function Header(props: {
  store: Store;
  title: string;
  kind: string;
  within: GraphCluster | null;
  node?: GraphNode;
  children?: ComponentChildren;
}) {
  const { store, within, node } = props;
  const reachAction = (reach: Reach, label: string) => (
    <Action
      label={label}
      icon={reach}
      pressed={store.reach.value === reach}
      onClick={() => {
        store.reach.value = store.reach.value === reach ? null : reach;
      }}
    />
  );
  const isolated = node !== undefined && store.neighbourhood.value?.nodeId === node.id;
  return (
    <header class="gw-inspector-head">
      <div class="gw-inspector-title">
        <h2>{props.title.split(/(?=[./_])/).map((part) => [<wbr key="" />, part])}</h2>
        {reachAction("upstream", "Highlight all that feeds it")}
        {reachAction("downstream", "Highlight all that follows it")}
        {node && (
          <Action
            label="Show only its neighbourhood"
            icon="target"
            pressed={isolated}
            onClick={() => {
              store.neighbourhood.value = isolated ? null : { nodeId: node.id, hops: 2 };
            }}
          />
        )}
        <Action
          label="Close the inspector"
          icon="close"
          onClick={() => {
            store.select(null);
            store.focusCanvas();
          }}
        />
      </div>
      <div class="gw-inspector-place">
        <span class="gw-pill" data-tone="accent" title={props.kind}>
          {props.kind}
        </span>
        {within && (
          <button
            type="button"
            class="gw-text-button gw-one-line"
            title={`Inspect ${within.path}`}
            onClick={() => store.select(within)}
          >
            {within.path}
          </button>
        )}
        {props.children}
        <Action
          label="Widen the inspector"
          icon="widen"
          pressed={isWidened(store)}
          onClick={() => toggleWidth(store)}
        />
      </div>
    </header>
  );
}
