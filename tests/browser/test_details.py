"""The table that a node expands into."""

import numpy as np
import pytest
from playwright.sync_api import expect

from graphwidget import Graph, from_dot
from tests.browser.panels import digits

DATA, GRAD = np.random.default_rng(0).normal(size=(2, 6, 5)).astype(np.float32)


def table_of(root, value):
    return root.locator(f'table[data-details-for="{value.producer.id}"]')


def cells(table, row):
    return table.locator(f'[data-row="{row}"] td')


def test_the_table_has_every_row(show):
    g = Graph("rows")
    memory = DATA.copy()
    x = g.input("x", memory)
    h = g.op("scale_", x, data=memory, grad=GRAD, name="<h>", attrs={"by": 1}, overwrites=0)
    guess = g.op("sum", h, shape=("batch",), dtype="float32")
    root = show(g, expanded=[h.producer.id, guess.producer.id])
    table = table_of(root, h)
    for row, texts in {
        "Name": ["<h> :: float32[6, 5]"],
        "Op": ["scale_(x, by=1)(float32[6, 5]) → float32[6, 5]"],
        "Shape": ["[6, 5]"],
        "Dtype": ["float32"],
        "Device": ["cpu"],
        "Overwrites": ["input 0: x"],
        "Address": [hex(memory.ctypes.data), hex(GRAD.ctypes.data)],
    }.items():
        expect(cells(table, row)).to_have_text(texts)
    expect(cells(table, "Shared with").first).to_have_text("x")
    expect(table.locator("u")).to_have_count(0)
    expect(table_of(root, guess).locator("u")).to_have_text("[batch]")

    for column, array in enumerate((DATA, GRAD)):
        numbers = cells(table, "Numbers").nth(column).locator("span")
        titles = numbers.evaluate_all("all => all.map(number => number.title)")
        assert titles == [digits(number) for number in array[:4, : len(titles) // 4].flat] != []
        std = cells(table, "Statistics").nth(column).locator('[data-stat="std"]')
        assert float(std.get_attribute("title")) == pytest.approx(array.astype(float).std())


def test_each_output_is_offered(show):
    g = Graph("outputs")
    parts = g.multi_op("unbind", g.input("x", [1, 2]), data=[np.int64(2**53 + 1), np.float32(0.1)])
    table = table_of(show(g, expanded=[parts[0].producer.id]), parts[0])
    expect(cells(table, "Numbers").first).to_have_text("9007199254740993")
    table.get_by_role("combobox", name="Output").select_option("1")
    expect(cells(table, "Numbers").first).to_have_text("0.1")


def test_a_dot_node_lists_its_attributes(show):
    g = from_dot("digraph { a [shape=box, color=red]; a -> b }")
    table = table_of(show(g, expanded=[g["a"].id]), g["a"].output)
    expect(cells(table, "color")).to_have_text("red")
