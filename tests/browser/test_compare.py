"""A comparison's banner, and A, B and their difference in the inspector."""

import numpy as np
import pytest
from playwright.sync_api import expect

from graphwidget import Graph, compare
from tests.browser.panels import (
    assert_grid_shows,
    button,
    digits,
    inspect,
    readout,
    statistic,
    tab,
    type_index,
)

X = np.random.default_rng(0).normal(size=(6, 5)).astype(np.float32)


def run(factor=2, extra=None, kept=True):
    g = Graph("run")
    h = g.op("tanh", g.input("x", X), data=np.tanh(X))
    with g.cluster("scale"):
        h = g.op("mul", h, data=h.data * np.float32(factor))
        h = g.op("square", h, data=h.data**2)
    if extra:
        h = g.op(extra, h, data=h.data)
    g.output(g.op("neg", h, data=-h.data) if kept else g.op("neg", h, shape=X.shape))
    return g


def test_the_banner_leads_to_the_first_divergence(show):
    a, b = run(2), run(3)
    root = show(compare(a, b), open_clusters=[])
    banner = root.locator('[data-banner="comparison"]')
    expect(banner).to_contain_text("The runs part at 'mul' in scale.")
    expect(banner).to_contain_text("3 of 5 compared values differ")
    button(banner, "Show").click()
    expect(root.locator(f'[data-node-id="{b["mul"].id}"]')).to_be_in_viewport()

    inspector = root.locator("[data-inspector]")
    first, second = a["mul"].output.data, b["mul"].output.data
    sides = {"a": first, "b": second, "diff": second.astype(float) - first}
    type_index(inspector, "[4, 3]")
    for (side, array), name in zip(sides.items(), ("A", "B", "B \N{MINUS SIGN} A"), strict=True):
        expect(readout(inspector, side=side)).to_have_text(digits(array[4, 3]))
        tab(inspector, name).click()
        expect(tab(inspector, name)).to_have_attribute("aria-selected", "true")
        assert_grid_shows(inspector, array)
    assert statistic(inspector, "max", side="a") == pytest.approx(first.max())


def test_the_details_list_the_worst_and_what_was_added_or_removed(show):
    result = compare(run(2, extra="abs"), run(3, extra="clone"))
    root = show(result)
    button(root, "Details").click()
    errors = sorted((row.error for row in result.rows if row.status == "differs"), reverse=True)
    listed = root.get_by_role("region", name="Worst").locator(".gw-link-detail").all_inner_texts()
    assert [float(text.split()[1]) for text in listed] == pytest.approx(errors, rel=5e-3)
    expect(root.get_by_role("region", name="Removed from A")).to_contain_text("abs")
    root.get_by_role("region", name="Added in B").get_by_role("button", name="clone").click()
    expect(root.locator("[data-inspector]")).to_contain_text("It replaces 'abs'")


def test_what_was_not_compared_is_never_called_a_match(show):
    root = show(compare(run(kept=False), run()))
    banner = root.locator('[data-banner="comparison"]')
    expect(banner).to_contain_text("Not compared: 1 value without numbers")
    expect(banner).not_to_have_attribute("data-tone", "success")
    inspector = inspect(root, "neg")
    expect(inspector.get_by_role("region", name="Comparison")).to_contain_text("not compared")
    expect(tab(inspector, "B \N{MINUS SIGN} A")).to_be_disabled()
    expect(inspect(root, "tanh").get_by_role("region", name="Comparison")).to_contain_text("match")


def rounded(dtype, **attrs):
    g = Graph("run")
    x = g.input("x", X.astype(dtype))
    g.output(
        g.op(
            "leaky_relu",
            x,
            data=np.where(x.data > 0, x.data, x.data * attrs["negative_slope"]),
            attrs=attrs,
        )
    )
    return g


@pytest.mark.parametrize(("slope", "tone"), [(0.25, "success"), (0.5, "warning")])
def test_the_page_says_what_python_says(show, slope, tone):
    result = compare(
        rounded("float32", negative_slope=0.25), rounded("float16", negative_slope=slope)
    )
    root = show(result)
    banner = root.locator('[data-banner="comparison"]')
    expect(banner).to_have_attribute("data-tone", tone)
    headline, *lines = repr(result).partition("\n  changed:")[0].splitlines()
    for line in (headline.partition(": ")[2], *lines, "an op may add 0.002"):
        expect(banner).to_contain_text(line.strip(), ignore_case=True)
    if result.first:
        button(root, "Details").click()
        root.get_by_role("region", name="Changed arguments").get_by_role("button").click()
        expect(root.locator("[data-inspector]")).to_contain_text("changed from 0.25 to 0.5")
