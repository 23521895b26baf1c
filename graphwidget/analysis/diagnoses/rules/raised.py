"""An exception that no other rule explains. A run that failed must never look healthy."""

from collections.abc import Iterator

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.run import Run
from graphwidget.analysis.diagnoses.wording import finding, title


def check(run: Run) -> Iterator[Finding]:
    if (node := run.failed) is not None and all(f.severity != "error" for f in run.found):
        yield finding(
            "error",
            node,
            f"The run stopped at {title(node)}, with {' '.join(run.error_text.split())}",
            phase="backward" if node.op == "backward" else "forward",
            related=(value.producer for value in node.inputs),
        )
