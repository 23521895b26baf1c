import graphwidget as gw

BOOKKEEPING = {"Load", "UpdateState", "Depend", "MakeTuple", "TupleGetItem", "Partial", "Constant"}


def test_only_what_computes_remains_in_its_cell(sample_files):
    path = sample_files / "mindspore/mlp.mindir"
    graph = gw.load(path)
    assert [(n.cluster.path, n.op) for n in graph if n.kind == "op"] == [
        ("fc1", "MatMul"),
        ("fc1", "BiasAdd"),
        ("act", "ReLU"),
        ("fc2", "MatMul"),
        ("fc2", "BiasAdd"),
    ]
    assert graph.clusters["fc1"].class_name == "Dense"
    x, weight = graph["MatMul"].inputs
    assert (x.name, x.shape, weight.name, weight.shape) == ("x", (3, 4), "fc1.weight", (8, 4))
    assert weight.data.tobytes() in path.read_bytes()
    assert dict(graph["MatMul"].attrs) == {"arg2": False, "arg3": True}
    assert graph.outputs == (graph["BiasAdd_1"].output,)


def test_functions_are_bodies_and_a_loop_calls_itself(sample_files):
    graph = gw.load(sample_files / "mindspore/if_while.mindir")
    assert not BOOKKEEPING & {node.op for node in graph}
    choice, repeat = graph.find(op="Switch")
    assert [body.outputs[0].producer.op for body in choice.bodies] == ["BiasAdd", "Sub"]
    assert {"Greater", "x", "fc.weight", "fc.bias"} == {value.name for value in choice.inputs}
    again, start = graph.find(op="call")
    assert start.inputs == (choice.output,)
    assert start.bodies == again.bodies == (repeat.cluster,)
    assert repeat.cluster.owner is start
    assert graph["Add"].inputs[1].data == 1
    assert graph["LessScalar"].attrs["arg1"] == 10
