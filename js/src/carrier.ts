/** The `_esm` of the widget that carries the app. It gets ready while Python encodes a graph. */

import { carriedBy, loadAssets } from "./assets";
import type { WidgetModel } from "./host/widget-model";

export default {
  initialize({ model }: { model: WidgetModel }) {
    loadAssets(async () => carriedBy(model))
      .then(({ app, engine }) => app.prepare(engine))
      // The first view meets the same fault, and has a place to show it.
      .catch(() => {});
  },
};
