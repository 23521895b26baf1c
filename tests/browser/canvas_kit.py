"""Graphs and measurements for the tests of the picture."""

import contextlib

import numpy as np

import graphwidget as gw
from tests.browser.lab import ready

ONES = np.ones((2, 3), "float32")


def blocks(count=3):
    """x, then residual blocks `h.0`, `h.1`, ... of `mul{i}`, `act{i}` and `sum{i}`, then y."""
    g = gw.Graph("blocks")
    x = g.input("x", ONES)
    for i in range(count):
        with g.cluster(f"h.{i}", class_name="Block"):
            w = g.parameter(f"h.{i}.weight", np.eye(3, dtype="float32"))
            h = g.op("matmul", x, w, data=x.data @ w.data, name=f"mul{i}")
            h = g.op("relu", h, data=np.maximum(h.data, 0), name=f"act{i}")
            x = g.op("add", x, h, data=x.data + h.data, name=f"sum{i}")
    g.output(g.op("mean", x, data=x.data.mean(), name="y"))
    return g


def chain(length, per_cluster=None):
    g = gw.Graph("chain")
    x = g.input("x", shape=(2, 3))
    for start in range(0, length, per_cluster or length):
        with g.cluster(f"part{start}") if per_cluster else contextlib.nullcontext():
            for _ in range(per_cluster or length):
                x = g.op("relu", x, shape=(2, 3))
    g.output(x)
    return g


def node(root, graph, name):
    return root.locator(f'[data-node-id="{graph[name].id}"]')


def cluster(root, path):
    return root.locator(f'[data-cluster-path="{path}"]')


def toggle(root, path):
    return root.locator(f'[data-cluster-toggle="{path}"]')


def title(box):
    return box.locator(".gw-title").first


def press(root, name):
    root.get_by_role("button", name=name, exact=True).click()
    ready(root)


def choose(root, menu, item):
    press(root, menu)
    root.get_by_role("menu").get_by_text(item, exact=True).click()
    ready(root)


def download(page, root, kind):
    with page.expect_download() as started:
        choose(root, "More", f"Download {kind}")
    return started.value.path()


def body(box):
    return box.locator(".gw-body").first


def style(locator, name):
    return locator.evaluate("(element, name) => getComputedStyle(element)[name]", name)


def rgb(locator, name):
    """A computed colour as bytes, whatever its notation."""
    script = """(element, name) => {
        const pen = document.createElement("canvas").getContext("2d");
        pen.fillStyle = getComputedStyle(element)[name];
        pen.fillRect(0, 0, 1, 1);
        return [...pen.getImageData(0, 0, 1, 1).data].slice(0, 3);
    }"""
    return tuple(locator.evaluate(script, name))


def luminance(colour):
    """As WCAG defines it."""
    shares = np.array(colour) / 255
    linear = np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)
    return float(linear @ [0.2126, 0.7152, 0.0722])


def contrast(box):
    """Between a box's title and its fill."""
    dark, light = sorted(map(luminance, (rgb(title(box), "fill"), rgb(body(box), "fill"))))
    return (light + 0.05) / (dark + 0.05)


def scale(root):
    return root.locator(".gw-viewport").evaluate("viewport => viewport.getCTM().a")


def lies_within(inner, outer):
    a, b = inner.bounding_box(), outer.bounding_box()
    return all(
        b[start] - 1 <= a[start] and a[start] + a[side] <= b[start] + b[side] + 1
        for start, side in (("x", "width"), ("y", "height"))
    )


def in_view(root, box):
    return lies_within(box, root.get_by_role("tree"))
