"""Reads and drives the panels around the picture, as a user would."""

import numpy as np
import pytest
from playwright.sync_api import expect


def search_box(root):
    return root.get_by_role("combobox", name="Search the graph")


def inspect(root, name):
    """Go to a node or cluster by its name, and return the inspector."""
    search_box(root).fill(f"name:{name}")
    search_box(root).press("Enter")
    inspector = root.locator("[data-inspector]")
    expect(inspector.locator("h2")).to_have_text(name)
    return inspector


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def tab(inspector, name):
    return inspector.get_by_role("tab", name=name, exact=True)


def index_field(inspector):
    return inspector.get_by_role("textbox", name="Index")


def type_index(inspector, text):
    index_field(inspector).fill(str(text))
    index_field(inspector).press("Enter")


def readout(inspector, part="value", side="b"):
    return inspector.locator(f'[data-element="{part}"][data-side="{side}"]')


def expression(inspector):
    return inspector.get_by_role("textbox", name="Python expression")


def digits(number):
    """NumPy's shortest digits, in the page's spelling of NaN and Inf."""
    number = np.asarray(number)[()]
    if isinstance(number, np.floating):
        return repr(float(str(number))).replace("nan", "NaN").replace("inf", "Inf")
    return str(number)


def statistic(inspector, name, part="value", side="b"):
    cell = f'[data-stat="{name}"] [data-part="{part}"][data-side="{side}"] [title]'
    return float(inspector.locator(cell).get_attribute("title"))


def assert_grid_shows(inspector, array):
    """Every cell in view holds the element at its own index. Returns those indices."""
    expect(inspector.get_by_role("gridcell").first).to_be_attached()
    expect(inspector.get_by_role("gridcell").filter(has_text="·")).to_have_count(0)
    cells = inspector.get_by_role("gridcell").evaluate_all(
        "cells => cells.map(cell => [cell.dataset.index, cell.title, cell.textContent])"
    )
    indices = [tuple(map(int, index.split(","))) for index, _, _ in cells]
    for index, (_, exact, short) in zip(indices, cells, strict=True):
        assert exact == digits(array[index])
        assert float(short) == pytest.approx(float(array[index]), rel=5e-3, nan_ok=True)
    return indices


def assert_ranked(scope, labels, shares):
    """The likeliest words or classes, or the keys that a query attends to."""
    expect(scope.locator("ol li [data-axis-label]")).to_have_text(labels)
    shown = scope.locator("[data-share]").evaluate_all("all => all.map(b => +b.dataset.share)")
    assert shown == pytest.approx(list(map(float, shares)), rel=1e-3)


def pixels(canvas):
    """A canvas as an array of rows, columns and RGB."""
    read = """c => {
        const image = c.getContext("2d").getImageData(0, 0, c.width, c.height);
        return [c.height, c.width, [...image.data]];
    }"""
    height, width, data = canvas.evaluate(read)
    return np.array(data).reshape(height, width, 4)[..., :3]
