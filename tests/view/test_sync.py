import asyncio
import gc
import json
import weakref
from collections import defaultdict
from itertools import accumulate, count

import ipywidgets.embed
import numpy as np
import pytest

import graphwidget as gw
from graphwidget import GraphView
from graphwidget.tensors import Description, LazyTensor


def test_new_numbers_send_no_structure(network):
    view = GraphView(network())
    view.graph = network(scale=0.5)
    assert view.comm.updates("_structure") == []
    view.graph = network(extra=True)
    assert len(view.comm.updates("_structure")) == 1


def test_edits_are_sent_in_few_messages_by_the_end_of_the_cell(network, header_of):
    g = network()
    view = GraphView(g, selected="y")

    async def cell():
        for _ in range(300):
            g.op("neg", g["x"].output)
        g.delete("y")
        await asyncio.sleep(0)

    asyncio.run(cell())
    header, counts = header_of(view._structure["packet"]), defaultdict(count)
    assert [*accumulate(header["idSteps"])] == [n.id for n in g]
    ops = [header["forms"][form][0] for form in header["nodeForms"]]
    usual = [f"{op}_{next(counts[op])}" for op in ops]
    names = [sent or name for sent, name in zip(header["names"], usual, strict=True)]
    assert names == [node.name for node in g.nodes]
    assert len(view.comm.updates("_structure")) < 30
    assert view.selected is None


def test_weights_are_read_after_the_first_picture(header_of):
    reads = []
    g = gw.Graph()
    g.parameter(
        "w", LazyTensor(Description((2,), "float64"), lambda: reads.append(1) or np.ones(2))
    )
    view = GraphView(g)
    assert (reads, header_of(view._numbers)["pending"]) == ([], 1)
    view.comm.ask(type="summarize")
    assert (reads, header_of(view._numbers)["pending"]) == ([1], 0)


def test_closing_frees_the_graph_and_the_view(network):
    g = network()
    view = GraphView(g, color_by={g["h"]: 1.0})
    references = weakref.ref(g["h"].output.tensor._array), weakref.ref(view)
    view.close()
    del g
    gc.collect()
    assert references[0]() is None
    del view
    gc.collect()
    assert references[1]() is None


def test_twenty_views_store_the_engine_once(network):
    views = [GraphView(network()) for _ in range(20)]
    one = len(json.dumps(ipywidgets.embed.dependency_state(views[0], drop_defaults=False)))
    twenty = len(json.dumps(ipywidgets.embed.dependency_state(views, drop_defaults=False)))
    assert one > 500_000
    assert twenty - one < 19 * 10_000


def test_a_closed_carrier_is_replaced(network):
    GraphView(network())._assets.close()
    assert GraphView(network())._assets.comm is not None


def test_without_widgets_a_summary_is_shown(network):
    text = GraphView(network())._repr_mimebundle_()[0]["text/plain"]
    assert "4 nodes, 3 clusters" in text
    assert "x float64[2, 3, 4]" in text


def test_a_model_is_refused_with_a_hint():
    with pytest.raises(gw.GraphWidgetError, match=r"gw\.trace"):
        GraphView(lambda x: x)
