"""The output that stands in for a view in a saved notebook.

It is an output of its own, above the widget's: JupyterLab shows nothing else of an output that
names a widget, even if the widget is gone. A live view hides it, and keeps its picture current.
js/src/host/saved-output.ts is the mirror.
"""

from __future__ import annotations

import html
import re

MAX_PICTURE_CHARACTERS = 280_000
HOW_TO_GO_LIVE = (
    "Not live. Run this cell for the interactive view; "
    "if a cell is still running, the view returns when it ends."
)
WIDGET = ".jp-OutputArea-output.lm-Panel"
# The first rule hides JupyterLab's "model not found". The second gives a live view time to start.
STYLE = (
    f".jp-OutputArea-child:has(.graphwidget-saved)+:has(>{WIDGET}):not(:has(>{WIDGET}>*))"
    "{display:none}"
    f".jp-OutputArea-child:has(+*>{WIDGET}) .graphwidget-saved"
    "{animation:graphwidget-wait .7s step-end}"
    "@keyframes graphwidget-wait{from{height:0;overflow:hidden}}"
)
# Base64 of the PNG signature. Pixels, unlike SVG, can hold neither markup nor scripts.
PNG = re.compile(r"iVBORw0KGg[A-Za-z0-9+/]+={0,2}")


def is_picture(png: object, width: object) -> bool:
    """Whether what the page sent may go into the notebook."""
    return (
        isinstance(png, str)
        and len(png) <= MAX_PICTURE_CHARACTERS
        and PNG.fullmatch(png) is not None
        and type(width) is int
        and width > 0
    )


class SavedOutput:
    """All such outputs of one view share a display id, and so are updated together."""

    def __init__(self, model_id: str) -> None:
        self._id = f"graphwidget-saved-{model_id}"

    def show_summary(self, markup: str, text: str, *, update: bool) -> None:
        self._publish(self._bundle(markup, text), update)

    def show_picture(self, png: str, width: int, text: str) -> None:
        image = f'<img alt="The graph" width="{width}" src="data:image/png;base64,{png}">'
        self._publish(self._bundle(image, text), True)

    def clear(self) -> None:
        self._publish({"text/html": "<span></span>", "text/plain": ""}, True)

    def _bundle(self, markup: str, text: str) -> dict[str, str]:
        page = (
            f'<div class="graphwidget-saved {html.escape(self._id)}"><div>{markup}</div>'
            f"<p><small>{HOW_TO_GO_LIVE}</small></p><style>{STYLE}</style></div>"
        )
        return {"text/html": page, "text/plain": text}

    def _publish(self, bundle: dict[str, str], update: bool) -> None:
        from IPython.display import display

        display(bundle, raw=True, display_id=self._id, update=update)
