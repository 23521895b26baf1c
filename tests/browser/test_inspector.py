"""The inspector's numbers are those of the tensors."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from graphwidget import Graph, GraphView, from_dot
from tests.browser.lab import ready
from tests.browser.panels import (
    assert_grid_shows,
    button,
    digits,
    expression,
    index_field,
    inspect,
    pixels,
    readout,
    statistic,
    tab,
    type_index,
)

RNG = np.random.default_rng(0)
SCORES, GRAD = RNG.normal(size=(2, 2, 4, 10, 10)).astype(np.float32)


def attention():
    g = Graph("attention")
    x = g.input("x", SCORES[0])
    with g.cluster("attn", class_name="Attention"):
        w = g.parameter("w", np.ones((30, 50), np.float32))
        scores = g.op("matmul", x, w, data=SCORES, grad=GRAD, name="scores", attrs={"scale": 0.5})
        parts = g.multi_op("split", scores, data=list(SCORES), grad=list(GRAD), name="halves")
    g.output(g.op("neg", parts[1], data=-SCORES[1], name="result"))
    return g


def inputs(**arrays):
    g = Graph("inputs")
    g.output(*(g.input(name, array) for name, array in arrays.items()))
    return g


def test_selection_shows_type_statistics_and_neighbours(show):
    inspector = inspect(show(attention()), "scores")
    expect(inspector.locator(".gw-type-line")).to_contain_text("[2, 4, 10, 10] float32 cpu")
    for part, array in (("value", SCORES.astype(float)), ("grad", GRAD.astype(float))):
        for name in ("min", "max", "mean", "std"):
            assert statistic(inspector, name, part) == pytest.approx(getattr(array, name)())
        assert statistic(inspector, "norm", part) == pytest.approx(np.linalg.norm(array))
    expect(inspector.locator('[data-fact="scale"] dd')).to_have_text("0.5")

    inspector.get_by_role("region", name="Consumers").get_by_role("button").press("Enter")
    expect(inspector.locator("h2")).to_have_text("halves")
    expect(inspector).to_be_focused()
    inspector.get_by_role("region", name="Inputs").get_by_role("button").click()
    expect(inspector.locator("h2")).to_have_text("scores")


def test_any_element_is_reached_by_index_slider_axes_pointer_and_keys(show):
    inspector = inspect(show(attention()), "scores")

    def expect_element(*index):
        expect(readout(inspector)).to_have_text(digits(SCORES[index]))
        expect(readout(inspector, "grad")).to_have_text(digits(GRAD[index]))
        assert index in assert_grid_shows(inspector, SCORES)

    type_index(inspector, "[-1, 2, 9, -2]")
    expect_element(1, 2, 9, 8)
    inspector.get_by_role("slider", name="Axis 1").press("ArrowRight")
    expect_element(1, 3, 9, 8)
    inspector.get_by_role("grid").press("ArrowUp")
    expect_element(1, 3, 8, 8)
    inspector.get_by_role("combobox", name="Columns").select_option("1")
    expect(index_field(inspector)).to_have_value("[1, :, :, 8]")
    expect(inspector.locator(".gw-viewer")).to_have_attribute("aria-busy", "false")
    heatmap = inspector.locator(".gw-heatmap svg")
    box = heatmap.bounding_box()
    heatmap.click(position={"x": box["width"] * 2.5 / 4, "y": box["height"] * 6.5 / 10})
    expect_element(1, 2, 6, 8)
    type_index(inspector, "[0, 1, 1::4, ...]")
    assert {index[2] for index in assert_grid_shows(inspector, SCORES)} == {1, 5, 9}

    tab(inspector, "Value").press("ArrowRight")
    expect(tab(inspector, "Gradient")).to_have_attribute("aria-selected", "true")
    assert_grid_shows(inspector, GRAD)


def test_a_bad_index_is_explained_and_changes_nothing(show):
    inspector = inspect(show(attention()), "scores")
    type_index(inspector, "[0, 4]")
    expect(inspector.get_by_role("alert")).to_contain_text("out of range for axis 1")
    index_field(inspector).press("Escape")
    expect(index_field(inspector)).to_have_value("[0, 0, :, :]")


def test_all_heads_are_one_click_away(show):
    inspector = inspect(show(attention()), "scores")
    button(inspector, "All 4 heads").click()
    tiles = inspector.locator(".gw-tiles canvas")
    expect(tiles).to_have_count(4)
    for head in range(4):
        red, _, blue = np.moveaxis(pixels(tiles.nth(head)), -1, 0)
        strong = np.abs(SCORES[0, head]) > 0.2
        assert ((red > blue) == (SCORES[0, head] > 0))[strong].all()
    button(inspector, "Open head 2").click()
    expect(index_field(inspector)).to_have_value("[0, 2, :, :]")


def test_many_channels_come_in_pages(show):
    maps = RNG.normal(size=(1, 70, 3, 3)).astype(np.float32)
    inspector = inspect(show(inputs(maps=maps)), "maps")
    button(inspector, "All 70 channels").click()
    button(inspector, "Next tiles").click()
    button(inspector, "Open channel 69").click()
    expect(readout(inspector)).to_have_text(digits(maps[0, 69, 0, 0]))


def test_a_mask_flattens_neither_picture_and_nonfinite_cells_stand_out(show):
    scores = np.where(np.tri(10), SCORES[0, 0], np.finfo(np.float32).min)
    scores[7, 2], scores[8, 3] = np.nan, -np.inf
    g = Graph()
    hidden, raw = g.input("hidden", np.tri(10) == 0), g.input("raw", np.tril(scores))
    fill = {"value": float(scores[0, 9])}
    g.op("softmax", g.op("masked_fill", raw, hidden, data=scores, attrs=fill, name="scores"))
    inspector = inspect(show(g), "scores")
    expect(inspector.locator("[data-masked]")).to_contain_text("45 mask constants")
    counts = inspector.locator("[data-count]").evaluate_all(
        "bars => bars.map(b => +b.dataset.count)"
    )
    ordinary = scores[np.abs(scores) < 1e30].astype(float)
    assert counts == np.histogram(ordinary, len(counts))[0].tolist()

    colors = [tuple(color) for color in pixels(inspector.locator("canvas")).reshape(-1, 3)]
    assert len(set(colors)) > 30
    assert [colors.count(colors[at]) for at in (72, 83, 9)] == [1, 1, 45]
    for name, number in (("First NaN", "NaN"), ("First Inf", "-Inf")):
        button(inspector, name).click()
        expect(readout(inspector)).to_have_text(number)
    button(inspector, "Min").click()
    expect(readout(inspector)).to_have_text(digits(np.float32(ordinary.min())))


def test_odd_tensors_and_odd_numbers_show_exactly(show):
    cases = {
        "floats": (
            np.array([0.1, -0.0, np.nan, np.inf, -np.inf, 1e-45, 1 / 3], np.float32),
            ["0.1", "-0.0", "NaN", "Inf", "-Inf", "1e-45", "0.33333334"],
        ),
        "doubles": (np.array([0.1 + 0.2, 5e-324]), ["0.30000000000000004", "5e-324"]),
        "big": (np.array([2**53 + 1, -(2**63)]), ["9007199254740993", "-9223372036854775808"]),
        "unsigned": (np.array([2**64 - 1, 0], np.uint64), ["18446744073709551615", "0"]),
        "bytes": (np.array([-128, 127], np.int8), ["-128", "127"]),
        "halves": (np.array([0.5, 65504], np.float16), ["0.5", "65504.0"]),
        "flags": (np.array([[True], [False]]), ["True", "False"]),
        "waves": (np.array([0.1 - 2j, 3j], np.complex64), ["0.1-2.0j", "0.0+3.0j"]),
    }
    arrays = {name: array for name, (array, _) in cases.items()}
    g = inputs(**arrays, zero_d=np.float32(0.1), none=np.ones((0, 3)), words=["<b>a</b>", "c"])
    g.output(g.input("symbolic", shape=("batch", None, 3), attrs={"n": 2**53 + 1, "z": -0.0}))
    root = show(g)
    for name, (_, texts) in cases.items():
        cells = inspect(root, name).get_by_role("gridcell")
        expect(cells).to_have_text(texts)
        assert cells.evaluate_all("cells => cells.every(c => c.scrollWidth <= c.clientWidth)")
    expect(inspect(root, "big").locator('[data-stat="max"]')).to_contain_text("9007199254740993")
    expect(readout(inspect(root, "zero_d"))).to_have_text("0.1")
    expect(inspect(root, "none")).to_contain_text("This tensor is empty")
    expect(inspect(root, "words").locator("pre")).to_contain_text("<b>a</b>")
    inspector = inspect(root, "symbolic")
    expect(inspector.locator('[data-fact="shape"]')).to_have_text("[batch, ?, 3]")
    expect(inspector.locator(".gw-facts dd").nth(1)).to_have_text("9007199254740993")
    expect(inspector.locator('[data-fact="z"] dd')).to_have_text("-0.0")


def test_a_grid_taller_than_any_element_reaches_every_row(show):
    long = (np.arange(9_000_000) % 251).astype(np.uint8).reshape(-1, 2)
    inspector = inspect(show(inputs(long=long)), "long")
    expect(inspector).to_contain_text(re.compile(r"pooled: extreme of [\d,]+"))
    grid = inspector.get_by_role("grid")
    grid.evaluate("grid => grid.scrollTo(0, grid.scrollHeight)")
    expect(grid.get_by_role("rowheader").last).to_have_text("4499999")
    assert_grid_shows(inspector, long)

    type_index(inspector, "[1234567, 1]")
    expect(grid.get_by_role("rowheader").first).to_have_text("1234567")
    grid.hover()
    grid.page.mouse.wheel(0, 42)
    expect(grid.get_by_role("rowheader").first).to_have_text("1234569")
    assert_grid_shows(inspector, long)


def test_dragging_over_the_heatmap_zooms_in(show, page):
    inspector = inspect(show(attention()), "scores")
    box = inspector.locator(".gw-heatmap svg").bounding_box()
    for action, row, column in ((page.mouse.down, 2, 1), (page.mouse.up, 5, 7)):
        x, y = (column + 0.5) * box["width"] / 10, (row + 0.5) * box["height"] / 10
        page.mouse.move(box["x"] + x, box["y"] + y)
        action()
    expect(index_field(inspector)).to_have_value("[0, 0, 2:6, 1:8]")
    button(inspector, "Zoom out").click()
    expect(index_field(inspector)).to_have_value("[0, 0, :, :]")


def test_the_copied_expression_gives_the_shown_number_of_the_chosen_output(show, page):
    g = attention()
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    inspector = inspect(show(g), "halves")
    inspector.get_by_role("combobox", name="Output").select_option("1")
    tab(inspector, "Gradient").click()
    type_index(inspector, "[3, 2, 1]")
    button(inspector, "Copy as Python").click()
    expect(inspector.locator(".gw-copy")).to_contain_text("Copied")
    code = page.evaluate("navigator.clipboard.readText()")
    assert eval(code, {"g": g}) == GRAD[1, 3, 2, 1]
    expect(readout(inspector, "grad")).to_have_text(digits(GRAD[1, 3, 2, 1]))

    page.evaluate("delete Navigator.prototype.clipboard")
    button(inspector, "Copy as Python").click()
    expect(expression(inspector)).to_be_focused()
    assert page.evaluate("getSelection().toString()") == code


def test_a_cluster_shows_what_it_holds(show):
    inspector = inspect(show(attention()), "attn")
    expect(inspector.locator('[data-fact="parameters"] dd')).to_have_text("1,500")
    expect(inspector.locator('[data-fact="weights"] dd')).to_have_attribute("title", "6,000 bytes")
    expect(inspector.get_by_role("region", name="Inputs").locator("bdi")).to_have_text(["x"])
    inspector.get_by_role("region", name="Outputs").get_by_role("button").click()
    expect(inspector.get_by_role("combobox", name="Output")).to_have_value("1")


def test_a_dot_node_shows_its_attributes_as_text(show):
    g = from_dot('digraph { a [tooltip="<img src=x>", shape=box, label=<<b>A</b>>]; a -> b }')
    inspector = inspect(show(g), "a")
    expect(inspector.locator('[data-fact="tooltip"] dd')).to_have_text("<img src=x>")
    expect(inspector.locator('[data-fact="label"] dd')).to_have_text("<<b>A</b>>")


def test_an_export_beyond_its_budget_shows_the_preview_and_says_so(page, tmp_path):
    view = GraphView(attention())
    view.save_html(tmp_path / "small.html", max_bytes=0)
    view.close()
    page.goto((tmp_path / "small.html").as_uri())
    inspector = inspect(ready(page.locator(".graphwidget")), "scores")
    expect(inspector.get_by_role("tabpanel")).to_contain_text("only a preview")
    titles = inspector.locator(".gw-preview span").evaluate_all("all => all.map(s => s.title)")
    assert titles == [digits(number) for number in SCORES[0, 0, :4, :4].flat]


def test_nothing_overflows_a_narrow_pane(show, page):
    page.set_viewport_size({"width": 500, "height": 600})
    root = show(attention())
    inspector = inspect(root, "scores")
    button(inspector, "All 4 heads").click()
    expect(inspector.locator(".gw-tiles canvas").first).to_be_in_viewport()
    assert inspector.evaluate("panel => panel.scrollWidth <= panel.clientWidth")
    root.get_by_role("combobox", name="Search the graph").click()
    expect(root.get_by_role("listbox", name="Hits")).to_be_in_viewport(ratio=1)
