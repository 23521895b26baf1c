"""A picture from the Graphviz on this machine, with nothing in it that links, loads or runs."""

import re
import shutil
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pydot

from graphwidget.errors import GraphWidgetError, InvalidValueError
from graphwidget.formats.dot.document import Document
from graphwidget.formats.dot.printing import text_from
from graphwidget.model import DotAttrs, Html

_NAMESPACE = "http://www.w3.org/2000/svg"
_TOOLTIP = "{http://www.w3.org/1999/xlink}title"
_ELEMENTS = re.compile(
    "svg|g|title|text|tspan|path|polygon|polyline|ellipse|defs|(linear|radial)Gradient|stop"
)
_ATTRIBUTES = re.compile(
    r"width|height|viewBox|id|class|transform|[cfr]?[xy]|[xy][12]|r|d|points|offset|style|{.*}space"
    r"|baseline-shift|gradientUnits|(fill|stroke|font|text)(-[a-z]+)?"
)
# These make Graphviz open a file, or put an address in the picture.
_REACHES_OUT = re.compile(
    r".*(URL|href|target|draw_)|image|imagepath|shapefile|fontpath|stylesheet|_background"
)
_IMAGE_TAG = re.compile(r"</?img\b[^<>]*>?", re.IGNORECASE)
_NOT_IN_A_FONT_NAME = re.compile(r"[^\w ,:-]")
_OUTSIDE_REFERENCE = re.compile(r"\\|(url|src|image|image-set)\((?!#)", re.IGNORECASE)
_NOT_XML = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_STRAY_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#(?:9|10|13|3[2-9]|[4-9]\d|\d{3}));)")

_MISSING = (
    "Writing SVG needs Graphviz's `dot` program, which is not on PATH. Install it with "
    "`apt install graphviz`, `brew install graphviz`, `conda install graphviz` or from "
    "https://graphviz.org/download/. Saving as .html, and the view's download button, need nothing."
)

_TIMED_OUT = 124
# pydot waits for as long as its program runs, so the program keeps the time itself.
_WITH_DEADLINE = f"""
import subprocess, sys
try:
    sys.exit(subprocess.run(sys.argv[2:], timeout=float(sys.argv[1])).returncode)
except subprocess.TimeoutExpired:
    sys.exit({_TIMED_OUT})
"""
_LONGEST_WAIT = 1e6


def svg_from(document: Document, timeout: float) -> bytes:
    """Changes `document`: Graphviz must never see the names of files that a stranger chose."""
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise InvalidValueError(f"timeout must be a positive number of seconds, got {timeout!r}.")
    for subgraph, entering in document.root.walk():
        if entering:
            subgraph.attrs = _harmless(subgraph.attrs)
    document.nodes = {name: _harmless(attrs) for name, attrs in document.nodes.items()}
    document.edges = [edge._replace(attrs=_harmless(edge.attrs)) for edge in document.edges]
    return _inert(_run_graphviz(text_from(document), timeout))


def _harmless(attrs: DotAttrs) -> DotAttrs:
    kept: DotAttrs = {}
    for key, value in attrs.items():
        if _REACHES_OUT.fullmatch(key) or (key == "shape" and value in ("custom", "epsf")):
            continue
        if key.endswith("fontname"):
            kept[key] = _NOT_IN_A_FONT_NAME.sub("", value)
        else:
            kept[key] = Html(_IMAGE_TAG.sub(" ", value)) if isinstance(value, Html) else value
    return kept


def _run_graphviz(text: str, timeout: float) -> str:
    if (dot := shutil.which("dot")) is None:
        raise GraphWidgetError(_MISSING)
    timed = ["-I", "-S", "-c", _WITH_DEADLINE, str(float(min(timeout, _LONGEST_WAIT)))]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "graph.dot").write_bytes(text.encode())
        arguments = [*timed, str(Path(dot).absolute()), "-Tsvg", "graph.dot"]
        output, messages, process = pydot.call_graphviz(
            sys.executable, arguments, folder, encoding="utf-8", errors="replace"
        )
    if process.returncode == _TIMED_OUT:
        raise GraphWidgetError(
            f"Graphviz did not lay out the graph within {timeout:g} seconds. "
            "Save it as .html, or give save a depth= that folds it or a longer timeout=."
        )
    if process.returncode:
        lines = messages.splitlines()
        cause = next((line for line in lines if line.startswith("Error")), " ".join(lines))
        raise GraphWidgetError(
            f"Graphviz could not draw the graph (exit status {process.returncode}): {cause[:300]}"
        )
    return str(output)


def _inert(svg: str) -> bytes:
    """Keep only shapes and text. Graphviz copies some strings into its output unescaped."""
    try:
        root = ElementTree.fromstring(_STRAY_AMPERSAND.sub("&amp;", _NOT_XML.sub("\ufffd", svg)))
    except ElementTree.ParseError as error:
        raise GraphWidgetError(f"Graphviz wrote a malformed picture: {error}.") from None
    root.tag = "svg"
    for element in root.iter():
        for child in element:
            child.tag = child.tag.removeprefix(f"{{{_NAMESPACE}}}")
            if child.tag == "a":
                _unlink(child)
        element[:] = [child for child in element if _ELEMENTS.fullmatch(child.tag)]
        element.attrib = {
            key: value
            for key, value in element.attrib.items()
            if _ATTRIBUTES.fullmatch(key) and not _OUTSIDE_REFERENCE.search(value)
        }
    root.set("xmlns", _NAMESPACE)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _unlink(link: ElementTree.Element) -> None:
    link.tag = "g"
    if tooltip := link.get(_TOOLTIP):
        title = ElementTree.Element("title")
        title.text = tooltip
        link.insert(0, title)
