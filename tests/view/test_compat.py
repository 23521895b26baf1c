"""What the view assumes of the insides of ipywidgets and traitlets."""

import weakref

import graphwidget as gw
from graphwidget.view import compat


def test_the_table_lists_open_widgets_only(network):
    view = gw.GraphView(network())
    model_id = view.model_id
    assert compat.widget_table()[model_id] is view
    view.close()
    assert model_id not in compat.widget_table()


def test_the_handler_is_a_method_that_takes_the_messages_of_the_comm(network):
    view = gw.GraphView(network())
    handler = weakref.WeakMethod(compat.message_handler(view))
    handler()({"content": {"data": {"method": "update", "state": {"height": 333}}}, "buffers": []})
    assert view.height == 333


def test_a_silent_change_reaches_nobody(network):
    view = gw.GraphView(network())
    changes, sent = [], len(view.comm.sent)
    view.observe(changes.append)
    compat.set_silently(view, height=333)
    assert (view.height, changes, len(view.comm.sent)) == (333, [], sent)
