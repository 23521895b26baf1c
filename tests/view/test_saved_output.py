"""What goes into the output that stands in for a view."""

import base64

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.view.frame import Frame
from graphwidget.view.saved_output import is_picture
from graphwidget.view.text_summary import summary_table


def png(side):
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(side * side)).decode()


def test_a_png_is_taken():
    assert is_picture(png(20), 20)


@pytest.mark.parametrize(
    ("data", "width"),
    [
        (png(20) + '"><b>', 20),
        (png(20), '1"><b>'),
        (base64.b64encode(b"<svg></svg>").decode(), 20),
        (png(500), 500),
        ([1], 20),
    ],
    ids=["markup after it", "markup as its width", "SVG", "too large", "no text"],
)
def test_nothing_else_is(data, width):
    assert not is_picture(data, width)


def test_the_table_counts_parameters_and_says_what_it_leaves_out():
    g = gw.Graph()
    x = g.input("x", shape=(2, 3))
    for i in range(45):
        with g.cluster(f"layer{i}", class_name="<Dense>"):
            x = g.op("matmul", x, g.parameter(f"w{i}", np.eye(3)), shape=(2, 3))
    markup, text = summary_table(Frame(g), None)
    assert ["layer39", "<Dense>", "[2,", "3]", "1", "9"] in map(str.split, text.splitlines())
    assert text.endswith("and 5 more")
    assert "<Dense>" not in markup
