import os
import subprocess
import sys
from pathlib import Path

import pytest

import graphwidget as gw

FORMAT_1 = Path(__file__).parent / "formats" / "format1.gw"


@pytest.fixture
def run(tmp_path):
    def run(*arguments, stdin=b"", **environment):
        here = {"PYTHONPATH": str(Path(gw.__file__).parents[1]), "TMPDIR": str(tmp_path)}
        return subprocess.run(
            [sys.executable, "-m", "graphwidget", *map(str, arguments)],
            input=stdin,
            capture_output=True,
            cwd=tmp_path,
            env=os.environ | here | environment,
            timeout=120,
        )

    return run


def test_print_lists_standard_input(run, tmp_path):
    done = run("-", "--print", stdin='digraph { a -> "ñ\x1b" }'.encode(), PYTHONIOENCODING="ascii")
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.splitlines()[-1].endswith(rb"a -> \xf1\x1b")
    assert not list(tmp_path.iterdir())


def test_a_binary_file_converts_from_standard_input(run, tmp_path):
    done = run("-", "-o", "copy.gw", stdin=FORMAT_1.read_bytes())
    assert (done.returncode, done.stdout) == (0, b"")
    assert gw.load(tmp_path / "copy.gw")["x"].output.data.sum() == sum(range(30))


@pytest.mark.skipif(os.name != "posix", reason="the browser is a shell command")
def test_a_file_opens_in_the_browser(run, tmp_path):
    done = run(FORMAT_1, BROWSER="""sh -c 'echo "$0" > opened' %s""")
    page = Path(done.stdout.decode().removeprefix("Opened ").strip())
    assert (tmp_path / "opened").read_text().strip() == page.as_uri()
    assert page.read_text().lower().startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["missing.gw"], b"", "no such file"),
        (["-", "--print"], b"", "standard input: it is empty"),
        (["-", "--print"], b"digraph {\n a -> }", "line 2"),
        ([FORMAT_1, "-o", "a.png"], b"", "suffix"),
        ([], b"", "FILE"),
    ],
)
def test_an_error_is_one_line(run, arguments, stdin, cause):
    done = run(*arguments, stdin=stdin)
    (line,) = done.stderr.decode().splitlines()
    assert done.returncode != 0
    assert line.startswith("graphwidget: ")
    assert cause in line
