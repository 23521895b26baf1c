import gzip
import json
import struct
from types import SimpleNamespace
from unittest import mock

import ipywidgets
import numpy as np
import pytest

import graphwidget as gw

IS_IPYWIDGETS_7 = ipywidgets.__version__.startswith("7.")
if IS_IPYWIDGETS_7:
    from ipykernel.comm import Comm
else:
    from comm import DummyComm as Comm


class Wire(Comm):
    """The kernel's end of a comm, which keeps what would go to the page."""

    def __init__(self, *args, **kwargs):
        self.sent = []
        super().__init__(*args, **kwargs)

    def publish_msg(self, msg_type, data=None, metadata=None, buffers=None, **keys):
        self.sent.append((data or {}, buffers or []))

    if IS_IPYWIDGETS_7:
        # It sends only through a comm that has a kernel, and registers with that kernel.
        kernel = mock.Mock(comm_manager=SimpleNamespace(register_comm=id, unregister_comm=id))
        _publish_msg = publish_msg

        def handle_msg(self, msg):
            self._msg_callback(msg)

    def updates(self, name):
        states = [data.get("state", {}) for data, _ in self.sent if data.get("method") == "update"]
        return [state[name] for state in states if name in state]

    def ask(self, **content):
        self.handle_msg(
            {"content": {"data": {"method": "custom", "content": content}}, "buffers": []}
        )
        data, buffers = self.sent[-1]
        return data.get("content"), buffers


@pytest.fixture(autouse=True)
def recorded_comms(monkeypatch):
    maker = "ipywidgets.widgets.widget.Comm" if IS_IPYWIDGETS_7 else "comm.create_comm"
    monkeypatch.setattr(maker, Wire)


@pytest.fixture
def header_of():
    def header_of(packet):
        raw = gzip.decompress(packet)
        return json.loads(raw[4 : 4 + struct.unpack_from("<I", raw)[0]])

    return header_of


@pytest.fixture
def network():
    def network(scale=1.0, extra=False):
        g = gw.Graph("net")
        if extra:
            g.constant("extra", 1.0)
        x = g.input("x", np.arange(24.0).reshape(2, 3, 4) * scale)
        with g.cluster("block.inner"):
            h = g.op("exp", x, data=np.exp(x.data), grad=-x.data, name="h")
            halves = g.multi_op("split", h, data=[h.data[:1], h.data[1:]], name="halves")
        with g.cluster("head"):
            g.output(g.op("add", *halves, data=h.data[:1] + h.data[1:], name="y"))
        return g

    return network
