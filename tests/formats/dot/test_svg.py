from xml.etree import ElementTree

import pytest

import graphwidget as gw
from tests.formats.dot.graphviz_programs import needs_graphviz

SVG = "{http://www.w3.org/2000/svg}"


def saved(graph, folder, **options):
    graph.save(folder / "out.svg", **options)
    return ElementTree.parse(folder / "out.svg").getroot()


def texts(svg):
    return [element.text for element in svg.iter(f"{SVG}text")]


@needs_graphviz
@pytest.mark.parametrize("name", ["<script>alert(1)</script>", "a&nbsp;b &#0; &#x1; --", "é\\N"])
def test_names_stay_text(tmp_path, name):
    graph = gw.Graph(name)
    graph.op("neg", graph.input(name))
    assert texts(saved(graph, tmp_path)) == [name, "neg"]
    assert f"{name} :: NIL" in texts(saved(graph, tmp_path, details=True))


@needs_graphviz
def test_links_images_and_injected_markup_are_left_out(tmp_path):
    image = tmp_path / "private.svg"
    image.write_text('<?xml version="1.0"?>\n<svg width="9000pt" height="9000pt">\n</svg>\n')
    graph = gw.from_dot(f"""digraph {{
        stylesheet="private.css"; URL="javascript:private()"
        a [href="javascript:private()", target=private, tooltip=tip]
        b [image="{image}"]
        c [shape=custom, shapefile="{image}"]
        d [label=<<table><tr><td href="javascript:private()">cell</td>
            <td><IMG SRC="{image}"/></td></tr></table>>]
        e [fontname="x\\" onclick=\\"alert(1)", id="x\\" onload=\\"alert(1)"]
        f [label=<<font face="x&quot; onclick=&quot;private()">face</font>>]
        g [style=filled, fillcolor="red:blue"]
        a -> b [headURL="javascript:private()", edgehref="javascript:private()"]
    }}""")
    before = graph.to_dot()
    svg = saved(graph, tmp_path)
    assert sorted(texts(svg)) == [" ", "a", "b", "c", "cell", "e", "face", "g"]
    assert "tip" in [title.text for title in svg.iter(f"{SVG}title")]
    assert "private" not in (tmp_path / "out.svg").read_text("utf-8")
    assert not [key for element in svg.iter() for key in element.attrib if key.startswith("on")]
    assert len(list(svg.iter(f"{SVG}stop"))) == 2
    # Graphviz makes room for an image that it has opened.
    assert float(svg.get("height").removesuffix("pt")) < 1000
    assert graph.to_dot() == before


@needs_graphviz
def test_what_graphviz_refuses_is_our_error(tmp_path):
    with pytest.raises(gw.GraphWidgetError, match="Graphviz could not draw"):
        gw.from_dot("graph { a [label=<<b>x</i>>] }").save(tmp_path / "out.svg")


@needs_graphviz
def test_a_layout_that_would_take_hours_is_given_up(tmp_path):
    nodes = " ".join(f"n{i}" for i in range(150))
    graph = gw.from_dot(f"digraph {{ {{{nodes}}} -> {{{nodes}}} }}")
    with pytest.raises(gw.GraphWidgetError, match=r"within 0\.2 seconds.*depth="):
        graph.save(tmp_path / "out.svg", timeout=0.2)
    assert not list(tmp_path.iterdir())
    with pytest.raises(gw.GraphWidgetError, match="positive number"):
        graph.save(tmp_path / "out.svg", timeout=0)


def test_without_graphviz_it_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "out.svg").write_text("old")
    with pytest.raises(gw.GraphWidgetError, match="apt install graphviz"):
        gw.from_dot("graph { a }").save(tmp_path / "out.svg")
    assert (tmp_path / "out.svg").read_text() == "old"
