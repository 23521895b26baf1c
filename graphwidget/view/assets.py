"""The built page, and the one widget that carries it for all views of a kernel."""

from pathlib import Path

import anywidget
import traitlets

from graphwidget.errors import GraphWidgetError

STATIC = Path(__file__).parent.parent / "static"


def read_asset(name: str) -> bytes:
    try:
        return (STATIC / name).read_bytes()
    except FileNotFoundError:
        raise GraphWidgetError(
            f"The page has not been built ({name} is missing). "
            "Install the package with pip, or run `make page` in a checkout."
        ) from None


class AssetCarrier(anywidget.AnyWidget):
    """Never displayed. It belongs to no cell, so it outlives any output and a reload."""

    _esm = traitlets.Unicode().tag(sync=True)
    digest = traitlets.Unicode().tag(sync=True)
    app = traitlets.Bytes().tag(sync=True)
    engine = traitlets.Bytes().tag(sync=True)


_carrier: AssetCarrier | None = None


def shared_carrier() -> AssetCarrier:
    """The carrier of the current build; a new one if it was closed or the page was rebuilt."""
    global _carrier
    digest = read_asset("digest.txt").decode()
    if _carrier is None or _carrier.comm is None or _carrier.digest != digest:
        _carrier = AssetCarrier(
            _esm=read_asset("carrier.js").decode(),
            digest=digest,
            app=read_asset("app.js.gz"),
            engine=read_asset("engine.js.gz"),
        )
    return _carrier
