"""Every notebook runs from top to bottom in a real kernel."""

import os
from pathlib import Path

import pytest

from tests.libraries import need

nbclient = need("nbclient")
nbformat = need("nbformat")

PROJECT = Path(__file__).parents[1]
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


@pytest.mark.parametrize("path", sorted(PROJECT.glob("notebooks/*.ipynb")), ids=lambda p: p.stem)
def test_notebook_runs_and_shows_a_view(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "commit it without outputs"
    client = nbclient.NotebookClient(notebook, timeout=900, startup_timeout=300)
    client.execute(cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(PROJECT)})
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output["data"] for output in outputs if WIDGET_VIEW in output.get("data", {})]
    assert any(data["text/plain"].startswith("GraphView of") for data in shown)
