"""Small files that ask for much memory or time, in a process that the system holds to little."""

import os
import subprocess
import sys
import zipfile

import pytest

from tests.libraries import need

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")

SPARE_BYTES = 128 << 20
CAPPED = f"""
import resource, sys
import graphwidget as gw
for module in sys.argv[2:]:
    __import__(module)
with open("/proc/self/statm") as pages:
    cap = int(pages.read().split()[0]) * resource.getpagesize() + {SPARE_BYTES}
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
try:
    gw.load(sys.argv[1])
except gw.GraphWidgetError as error:
    print(error)
"""


def refusal(path, *modules):
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, path, *modules],
        capture_output=True,
        text=True,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
    )
    assert done.returncode == 0, done.stderr
    assert path.name in done.stdout
    return done.stdout


def words(count):
    return " ".join(f"n{i}" for i in range(count))


def product(count):
    return f"{{{words(count)}}} -> {{{words(count)}}}"


DOT_BOMBS = {
    "product": (product(3000), "limits.edges"),
    "reopened": (f"subgraph s {{{words(500)}}}" + " -> subgraph s {}" * 30, "limits.edges"),
    "braces": ("{" * 100_000, "limits.nesting"),
    "node default": (f'node [label="{"x" * 200_000}"] {words(2000)}', "limits.text_bytes"),
    "edge label": (f'{product(100)} [label="{"x" * 100_000}"]', "limits.text_bytes"),
    "port": (f'{{{words(100)}}} -> a:"{"x" * 3_000_000}"', "limits.text_bytes"),
    "relisted": ("subgraph s {" + "{}" * 5000 + "}" + "subgraph s {} -> a " * 5000, "text_bytes"),
    "nested ends": ("{" * 900 + words(20_000) + "} -> {}" * 900, "limits.text_bytes"),
    "late fault": (f"{product(2000)} }} digraph {{ {product(2000)} }} fault {{", "syntax error"),
}


@pytest.mark.parametrize("name", DOT_BOMBS)
def test_dot(tmp_path, name):
    body, cause = DOT_BOMBS[name]
    (tmp_path / "bomb.dot").write_text(f"digraph {{ {body} }}")
    assert cause in refusal(tmp_path / "bomb.dot")


def test_zip(tmp_path):
    archive = zipfile.ZipFile(tmp_path / "bomb.gw", "w", zipfile.ZIP_DEFLATED)
    with archive, archive.open("graph.json", "w") as member:
        for _ in range(2 * SPARE_BYTES >> 20):
            member.write(b" " * (1 << 20))
    assert "limits.packing_ratio" in refusal(tmp_path / "bomb.gw")


def test_deep_json(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.gw", "w") as file:
        file.writestr("graph.json", "[" * 1_000_000)
    assert "no valid JSON" in refusal(tmp_path / "bomb.gw")
    (tmp_path / "bomb.json").write_text('{"base_code": {"magic": "pir"}, "a":' + "[" * 1_000_000)
    assert "nested too deeply" in refusal(tmp_path / "bomb.json")


def test_onnx_functions_that_each_call_the_next_twice(tmp_path):
    onnx = need("onnx")
    header = '<domain: "own", opset_import: ["own" : 1]>'
    functions = "".join(
        f"{header} f{i} (x) => (y) {{ h = own.f{i + 1}(x) y = own.f{i + 1}(h) }}" for i in range(40)
    )
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 21, "own" : 1]>
        bomb (float x) => (float y) {{ y = own.f0(x) }} {functions}""")
    (tmp_path / "bomb.onnx").write_bytes(model.SerializeToString())
    assert "limits.nodes" in refusal(tmp_path / "bomb.onnx", "onnx")
