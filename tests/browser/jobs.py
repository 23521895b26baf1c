"""A small graph, and the jobs that every host must allow on it."""

import re

from playwright.sync_api import expect

from tests.browser.lab import PATIENCE_MS

BUILD = """
import numpy as np
import graphwidget as gw

def network(scale=1.0):
    g = gw.Graph("net")
    x = g.input("x", (np.arange(48.0).reshape(6, 8) + 0.125) * scale)
    with g.cluster("block"):
        h = g.op("neg", x, data=-x.data, grad=np.full((6, 8), 0.25), name="h")
        z = g.op("abs", h, data=np.abs(h.data), name="z")
    g.output(g.op("sum", z, data=z.data.sum(), name="y"))
    return g

g = network()
view = gw.GraphView(g, open_clusters=[], height=520)
"""
H = '[data-node-id="1"]'
BLOCK = '[data-cluster-path="block"]'
TOGGLE = '[data-cluster-toggle="block"]'


def built():
    """The names that BUILD defines, in this process."""
    namespace = {}
    exec(BUILD, namespace)
    return namespace


def local_view():
    return built()["view"]


def toggle_and_select(root):
    expect(root).to_have_attribute("data-state", re.compile("ready|error"), timeout=PATIENCE_MS)
    assert root.get_attribute("data-state") == "ready", root.inner_text()
    expect(root.locator(BLOCK)).to_have_attribute("aria-expanded", "false")
    root.locator(TOGGLE).click()
    expect(root.locator(BLOCK)).to_have_attribute("aria-expanded", "true")
    expect(root.locator("[data-edge]")).to_have_count(3)
    root.locator(H).click()
    expect(root.locator("[data-inspector]")).to_contain_text("float64")


def read_beyond_the_preview(root, scale=1.0):
    """Element [5, 6] of h is in no statistic or preview, so the host must fetch it."""
    inspector = root.locator("[data-inspector]")
    index = inspector.get_by_role("textbox", name="Index")
    index.fill("[5, 6]")
    index.press("Enter")
    expect(inspector).to_contain_text(str(46.125 * scale))


def do_every_job(root):
    toggle_and_select(root)
    read_beyond_the_preview(root)
