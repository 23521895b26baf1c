"""A wheel and a git URL each install and run outside the checkout, with no Node on PATH."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]
USE = """
import graphwidget as gw
assert "installed" in gw.__file__
g = gw.Graph()
g.output(g.op("neg", g.input("x", [1.0]), data=[-1.0]))
gw.GraphView(g).save_html("page.html")
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    tools = tmp_path_factory.mktemp("tools")
    for name in ("git", "sh", "env", "uname"):
        (tools / name).symlink_to(shutil.which(name))

    def run(*command, cwd, **variables):
        environment = {**os.environ, "PATH": str(tools), **variables}
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="module")
def repository(run, tmp_path_factory):
    """The working tree as a fresh commit, so that nothing git ignores can help."""
    copy = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=PROJECT)
    for name in listed.split("\0"):
        if (PROJECT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT / name, copy / name)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run("git", *author, "commit", "-m", "Copy", cwd=copy)
    return copy


def install_and_use(run, source, folder):
    target = folder / "installed"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "-t", target, source, cwd=folder)
    run(sys.executable, "-c", USE, cwd=folder, PYTHONPATH=str(target))
    assert (folder / "page.html").stat().st_size > 500_000
    run(target / "bin" / "graphwidget", "--help", cwd=folder, PYTHONPATH=str(target))


def test_a_wheel_from_the_sdist(run, repository, tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, repository, cwd=tmp_path)
    wheel = next(tmp_path.glob("*.whl"))
    with zipfile.ZipFile(wheel) as archive:
        assert "graphwidget/py.typed" in archive.namelist()
        licences = archive.read("graphwidget/static/licenses.txt").decode()
    for bundled in ("preact", "d3-zoom", "Viz.js", "Expat", "Eclipse Public License - v 2.0"):
        assert bundled in licences
    install_and_use(run, wheel, tmp_path)


def test_a_git_url(run, repository, tmp_path):
    install_and_use(run, f"git+{repository.as_uri()}", tmp_path)
