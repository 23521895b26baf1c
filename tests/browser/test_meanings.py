"""The inspector says what numbers mean: words, attention maps, images, and what stands out."""

import numpy as np
import pytest
from playwright.sync_api import expect

import graphwidget as gw
from tests.browser.panels import (
    assert_ranked,
    button,
    digits,
    index_field,
    inspect,
    pixels,
    readout,
    tab,
    type_index,
)
from tests.libraries import need
from tests.speaker import IDS, WORDS, Speaker, Tokenizer, words

torch = need("torch")


def test_words_are_read_off_ids_attention_maps_and_logits(show):
    torch.manual_seed(0)
    model = Speaker().requires_grad_(False)
    g = gw.trace(model, torch.tensor(IDS), tokenizer=Tokenizer())
    likeliest = model(torch.tensor(IDS)).softmax(-1).topk(5)
    root = show(g, expanded=[g["linear"].id])
    expect(root.locator('.gw-details [data-fact="axes"]')).to_have_text("batch, token, vocab")
    expect(root.locator("title", has_text="Axes: batch, token, vocab")).to_have_count(1)

    inspector = inspect(root, "linear")
    for sample in (0, 1):
        expect(index_field(inspector)).to_have_value(f"[{sample}, 5, :]")
        expect(inspector).to_contain_text(f"Likeliest words after {WORDS[IDS[sample][-1]]}")
        assert_ranked(inspector, words(likeliest.indices[sample, 5]), likeliest.values[sample, 5])
        inspector.get_by_role("slider", name="batch").press("End")

    inspector = inspect(root, "scaled_dot_product_attention")
    expect(tab(inspector, "Attention")).to_have_attribute("aria-selected", "true")
    expect(inspector.locator('[data-side="rows"] [data-axis-label]')).to_have_text(words(IDS[0]))
    type_index(inspector, "[1, 1, 4, 0]")
    expect(inspector.locator('[data-side="columns"] [data-axis-label]')).to_have_text(words(IDS[1]))
    x = model.x[1, 1]
    heeded = (x[4] @ x[:5].flip(-1).T / 2).softmax(-1).topk(3)
    assert_ranked(inspector, words(IDS[1][i] for i in heeded.indices), heeded.values)
    expect(inspector.locator(".gw-element [data-axis-label]")).to_have_text(["↵", "a"])
    tab(inspector, "Value").click()
    expect(readout(inspector)).to_have_text(
        digits(g["scaled_dot_product_attention"].output.data[0, 0, 0, 0])
    )

    inspector = inspect(root, "input_ids")
    type_index(inspector, "[0, :]")
    expect(inspector.get_by_role("gridcell")).to_have_text(words(IDS[0]))
    button(inspector, "As text").click()
    expect(inspector.get_by_role("gridcell")).to_have_text(list(map(str, IDS[0])))


def test_images_are_in_colour_and_each_channel_has_its_own_scale(show):
    torch.manual_seed(0)
    image, layer = torch.rand(1, 3, 8, 40), torch.nn.Conv2d(3, 4, 3, bias=False)
    layer.weight.data[1] /= 1000
    root = show(gw.trace(layer, image))

    inspector = inspect(root, "input")
    canvas = inspector.locator("canvas")
    np.testing.assert_allclose(pixels(canvas), 255 * image[0].permute(1, 2, 0), atol=0.51)
    narrow = canvas.bounding_box()
    assert narrow["width"] / narrow["height"] == pytest.approx(5, rel=0.02)
    button(inspector, "Widen the inspector").click()
    root.page.wait_for_function(
        f"document.querySelector('.gw-heatmap').clientWidth > {2 * narrow['width']}"
    )

    weight = layer.weight.data[1].permute(1, 2, 0)
    stretched = 255 * (weight - weight.min()) / (weight.max() - weight.min())
    tiles = inspect(root, "weight").locator(".gw-tiles canvas")
    np.testing.assert_allclose(pixels(tiles.nth(1)), stretched, atol=0.51)

    button(inspect(root, "conv2d"), "All 4 channels").click()
    assert np.ptp(pixels(tiles.nth(1))[..., 2]) > 100
    button(inspector, "A scale per tile").click()
    expect(inspector.locator(".gw-ramp")).to_be_visible()
    assert np.ptp(pixels(tiles.nth(1))[..., 2]) < 5


def test_a_pooled_picture_loses_no_spike_and_no_nan(show):
    large = np.zeros((1000, 1000), np.float32)
    large[333, 777], large[601, 13], large[999, 999] = 5, -5, np.nan
    g = gw.Graph()
    g.output(g.input("large", large))
    inspector = inspect(show(g), "large")
    colors = pixels(inspector.locator("canvas"))
    rows, columns = np.nonzero((colors != colors[0, 0]).any(-1))
    assert len({tuple(color) for color in colors[rows, columns]}) == len(rows) == 3

    heatmap = inspector.locator(".gw-heatmap svg")
    cell = heatmap.bounding_box()["width"] / colors.shape[1]
    heatmap.click(position={"x": (columns[0] + 0.5) * cell, "y": (rows[0] + 0.5) * cell})
    expect(readout(inspector)).to_have_text("5.0")
    expect(inspector.locator(".gw-ranking li").first).to_contain_text("[333, 777]")
