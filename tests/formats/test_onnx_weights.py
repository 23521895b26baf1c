import numpy as np
import pytest

import graphwidget as gw
from tests.formats.onnx_text import model_of, onnx, reading
from tests.libraries import need

helper, from_array, Types = onnx.helper, onnx.numpy_helper.from_array, onnx.TensorProto
W = np.arange(600, dtype=np.float32).reshape(20, 30)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    ("code", "dtype", "numbers"),
    [
        (Types.FLOAT, "float32", [1.5, -np.inf, np.nan]),
        (Types.DOUBLE, "float64", [1e300, -0.0, 3]),
        (Types.FLOAT16, "float16", [1.5, -2, 65504]),
        (Types.BFLOAT16, "bfloat16", [1.5, -2, 2.0**100]),
        (Types.FLOAT8E4M3FN, "float8_e4m3fn", [1.5, -2, 448]),
        (Types.FLOAT8E5M2, "float8_e5m2", [1.5, -2, 57344]),
        (Types.FLOAT4E2M1, "float4_e2m1fn", [1.5, -2, 6]),
        (Types.INT4, "int4", [-8, 7, -1]),
        (Types.UINT4, "uint4", [15, 0, 9]),
        (Types.INT8, "int8", [-128, 127, 0]),
        (Types.INT64, "int64", [2**53 + 1, -1, 0]),
        (Types.UINT64, "uint64", [2**64 - 1, 1, 0]),
        (Types.BOOL, "bool", [True, False, True]),
        (Types.COMPLEX64, "complex64", [1 + 2j, -1j, 0j]),
    ],
)
def test_every_element_type_in_both_encodings(code, dtype, numbers, raw):
    weight = helper.make_tensor("w", code, [3], numbers)
    if raw:
        weight = from_array(np.array(numbers, helper.tensor_dtype_to_np_dtype(code)), "w")
    model = model_of("m () => () {}")
    model.graph.initializer.append(weight)
    value = gw.from_onnx(model)["w"].output
    assert (value.shape, value.dtype) == ((3,), dtype)
    np.testing.assert_equal(value.data.tolist(), numbers)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_weights_are_dense(indices):
    values = from_array(np.array([7, 9], np.float32), "w")
    sparse = helper.make_sparse_tensor(values, from_array(np.array(indices)), [2, 3])
    graph = gw.from_onnx(reading(sparse, sparse=True))
    assert graph["w"].output.data.tolist() == [[0, 7, 0], [0, 0, 9]]


def test_constant_nodes_are_constants():
    graph = gw.from_onnx(
        model_of("""m () => (int64[2] a, float b, string[1] c, float[2] d) {
            a = Constant <value_ints = [1, 2]> ()  b = Constant <value_float = 0.5> ()
            c = Constant <value_strings = ["é"]> ()  d = Constant <value = float[2] {3, 4}> ()
        }""")
    )
    assert {node.kind for node in graph.nodes} == {"constant"}
    assert [value.data.tolist() for value in graph.outputs] == [[1, 2], 0.5, ["é"], [3, 4]]


def test_a_damaged_weight_names_itself_and_its_file(tmp_path):
    weight = from_array(W, "w")
    weight.raw_data = weight.raw_data[:-4]
    onnx.save(reading(weight), tmp_path / "m.onnx")
    value = gw.load(tmp_path / "m.onnx")["w"].output
    with pytest.raises(gw.GraphWidgetError, match=r"'w' from .*m\.onnx.*damaged"):
        _ = value.stats


@pytest.fixture
def external(tmp_path):
    """Saves a model that looks for its weight at `location`. The weight is in `w.bin`."""
    folder = tmp_path / "model"
    folder.mkdir()
    for place in (folder, tmp_path):
        (place / "w.bin").write_bytes(b"head" + W.tobytes())

    def save(location="w.bin"):
        weight = from_array(W, "w")
        onnx.external_data_helper.set_external_data(weight, location, 4, W.nbytes)
        weight.ClearField("raw_data")
        (folder / "m.onnx").write_bytes(reading(weight).SerializeToString())
        return folder / "m.onnx"

    return save


def test_external_weights_are_read_on_first_use(external, monkeypatch):
    path = external()
    monkeypatch.chdir(path.parent)
    early, late = (gw.load(path.name)["w"].output for _ in range(2))
    monkeypatch.chdir(path.parent.parent)
    np.testing.assert_array_equal(early.data, W)
    path.with_name("w.bin").write_bytes(bytes(W.nbytes + 8))
    with pytest.raises(gw.GraphWidgetError, match=r"m\.onnx.*'w\.bin' has changed"):
        _ = late.data


def test_external_weights_run(external):
    need("onnxruntime")
    np.testing.assert_array_equal(gw.from_onnx(external(), {}).outputs[0].data, W)
    with pytest.raises(gw.GraphWidgetError, match="without its weights"):
        gw.from_onnx(external("gone.bin"), {})


@pytest.mark.parametrize("location", ["gone.bin", "../w.bin", "{outside}", "link.bin", "a\0b", "."])
def test_weights_that_are_missing_or_elsewhere_leave_the_structure(external, tmp_path, location):
    path = external(location.format(outside=tmp_path / "w.bin"))
    path.with_name("link.bin").symlink_to(tmp_path / "w.bin")
    graph = gw.load(path)
    assert (graph["w"].output.shape, graph["w"].output.data) == (W.shape, None)
    assert graph["Cast"].output.shape == W.shape
    assert "Those weights show no values" in graph.notes[0]


def test_a_model_that_is_linked_together_with_its_weights(external, tmp_path):
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    for name in ("m.onnx", "w.bin"):
        (snapshot / name).symlink_to(external().with_name(name))
    np.testing.assert_array_equal(gw.load(snapshot / "m.onnx")["w"].output.data, W)


def test_a_model_in_memory_reads_no_file(external, monkeypatch):
    path = external()
    monkeypatch.chdir(path.parent)
    assert gw.from_onnx(path.read_bytes())["w"].output.data is None


def test_a_truncated_weights_file_is_named(external):
    path = external()
    path.with_name("w.bin").write_bytes(b"short")
    with pytest.raises(gw.GraphWidgetError, match=r"m\.onnx.*'w\.bin' is truncated"):
        gw.load(path)
