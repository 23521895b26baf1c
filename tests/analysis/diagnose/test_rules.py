"""Each planted fault gives one finding at its node, and no look-alike gives any."""

import pytest

import graphwidget as gw
from tests.analysis.diagnose.faults import FAULTS
from tests.analysis.diagnose.helpers import alarms, torch
from tests.analysis.diagnose.look_alikes import HEALTHY

pytestmark = pytest.mark.filterwarnings("ignore")


def essence(findings):
    return [
        (f.rule, f.severity, f.node and f.node.id, f.message.split(" At ")[0]) for f in findings
    ]


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_once_at_its_node_and_survives_a_file(name, tmp_path):
    build, rule, node, words = FAULTS[name]
    torch.manual_seed(0)
    graph = build()
    findings = graph.diagnose()
    assert [finding.rule for finding in alarms(findings)] == [rule], findings
    found = findings[0]
    assert found.node.name == (node or found.node.name), findings
    assert [word for word in words if word not in found.message] == [], findings
    assert all(related in graph for related in found.related)
    assert not alarms(graph.diagnose(ignore=[rule]))

    graph.save(tmp_path / "run.gw")
    assert essence(gw.load(tmp_path / "run.gw").diagnose()) == essence(findings)


@pytest.mark.parametrize("name", HEALTHY)
def test_a_look_alike_raises_no_alarm(name):
    torch.manual_seed(0)
    graph = HEALTHY[name]()
    assert graph.error is None
    assert not alarms(graph.diagnose()), graph.diagnose()
