"""The `graphwidget` command."""

import argparse
import os
import sys
import tempfile
import webbrowser
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn, cast

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.dot.quoting import printable
from graphwidget.formats.loading import load, load_stream
from graphwidget.formats.mlx_style import listing_of
from graphwidget.graph import Graph

FAILED, MISUSED, INTERRUPTED = 1, 2, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _complain(f"{message} (see graphwidget --help)")
        raise SystemExit(MISUSED)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        return _run(arguments)
    except GraphWidgetError as error:
        _complain(str(error))
        return FAILED
    except BrokenPipeError:
        # A reader such as `head` has seen enough. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (OSError, MemoryError) as error:
        _complain(str(error) or "Out of memory.")
        return FAILED
    except KeyboardInterrupt:
        _complain("Interrupted.")
        return INTERRUPTED
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="graphwidget",
        description="Open a graph in the browser, list it, diagnose it, or convert it.",
    )
    parser.add_argument(
        "file",
        metavar="FILE",
        help="a .gw, DOT, ONNX, TFLite, Circle, Paddle or MindIR file, or - for standard input",
    )
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="write OUT (.html, .gw, .dot, .svg or .txt) instead"
    )
    parser.add_argument("--print", action="store_true", help="list the graph instead")
    parser.add_argument(
        "--summary", action="store_true", help="print the modules and their costs instead"
    )
    parser.add_argument(
        "--diagnose",
        action="store_true",
        help="list what is wrong instead, and exit with 1 on an error or a warning",
    )
    parser.add_argument(
        "--as-written", action="store_true", help="keep a framework's DOT dump as it was drawn"
    )
    return parser


def _run(arguments: argparse.Namespace) -> int:
    options = {"as_written": True} if arguments.as_written else {}
    if arguments.file == "-":
        loaded = load_stream(sys.stdin.buffer, "graph", "standard input", options)
    else:
        loaded = load(arguments.file, **options)
    graph = cast(Graph, loaded)
    if arguments.output is not None:
        graph.save(arguments.output)
    if arguments.print:
        _say(listing_of(graph))
    if arguments.summary:
        _say(f"{graph.summary()}\n")
    if arguments.diagnose:
        findings = graph.diagnose()
        _say("".join(f"{printable(line)}\n" for line in str(findings).splitlines()))
        return FAILED if any(finding.severity != "note" for finding in findings) else 0
    if arguments.output is None and not (arguments.print or arguments.summary):
        _open_in_browser(graph, "graph" if arguments.file == "-" else Path(arguments.file).stem)
    return 0


def _open_in_browser(graph: Graph, name: str) -> None:
    # The page has to outlive this process, which ends before the browser has read it.
    page = Path(tempfile.mkdtemp(prefix="graphwidget-"), f"{name}.html")
    graph.save(page)
    opened = webbrowser.open(page.as_uri())
    _say(f"Opened {page}\n" if opened else f"Found no browser to start. The page is {page}\n")


def _say(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
    sys.stdout.flush()


def _complain(message: str) -> None:
    print("graphwidget:", printable(" ".join(message.splitlines())), file=sys.stderr)
