"""The checks that keep the package in shape do fail when they should."""

import graphlib
import shutil
import subprocess
import sys
from pathlib import Path

import grimp

PROJECT = Path(__file__).parents[1]
PLANTED = {
    "Each room imports only the rooms below it": ("model/planted.py", "graph"),
    "No imports go round in a circle": ("analysis/structure.py", "analysis.search"),
    "No framework imports another": ("capture/frameworks/jax/a.py", "capture.frameworks.paddle"),
    "The core of capture knows no framework": ("capture/core/a.py", "capture.frameworks.jax"),
    "No format imports another": ("formats/gw/planted.py", "formats.onnx"),
    "Recorders need only the model and tensors": ("capture/planted.py", "analysis.search"),
}


def test_no_module_imports_itself_by_any_detour():
    """Imports within functions and for type checkers count too."""
    imports = grimp.build_graph("graphwidget", cache_dir=None)
    edges = {name: imports.find_modules_directly_imported_by(name) for name in imports.modules}
    assert len(list(graphlib.TopologicalSorter(edges).static_order())) == len(edges) > 100


def test_each_import_contract_catches_a_violation(tmp_path):
    ignored = shutil.ignore_patterns("static", "__pycache__")
    shutil.copytree(PROJECT / "graphwidget", tmp_path / "graphwidget", ignore=ignored)
    shutil.copy(PROJECT / "pyproject.toml", tmp_path)
    for file, module in PLANTED.values():
        with (tmp_path / "graphwidget" / file).open("a") as source:
            source.write(f"def planted():\n    import graphwidget.{module}\n")
    linter = Path(sys.executable).with_name("lint-imports")
    result = subprocess.run([linter, "--no-cache"], cwd=tmp_path, capture_output=True, text=True)
    assert [name for name in PLANTED if f"{name} BROKEN" not in result.stdout] == []


def test_only_compat_files_may_read_private_members():
    def complaints(file):
        command = [sys.executable, "-m", "ruff", "check", "--stdin-filename", f"graphwidget/{file}"]
        code = "import sys\n\nsys._getframe()\n"
        return subprocess.run(command, input=code, cwd=PROJECT, capture_output=True, text=True)

    assert "SLF001" in complaints("capture/frameworks/torch/ops.py").stdout
    assert complaints("capture/frameworks/torch/compat.py").returncode == 0
