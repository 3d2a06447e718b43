"""Branches, loops, functions, and the ways in which a file can hold its tensors."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper, parser
from onnx_cases import BACKENDS, Const, assert_same, floats, load, run_peer, single, values

import tenon


def parse(text, opset=18):
    return parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>{text}')


def check(model, *runs):
    """Each run lists the inputs' values. One session takes them all."""
    for backend in BACKENDS:
        session = load(model, backend).session()
        for run in runs:
            feeds = {port.name: np.asarray(x) for port, x in zip(model.graph.input, run, strict=True)}
            assert_same(list(session.run(feeds).values()), run_peer(model, feeds))


def test_nested_branches_read_outer_values_and_weights(rng):
    model = parse("""g (bool a, bool b, float[1, 2, n] x) => (float[1, ?, ?] y) <float[1] k = {3}> {
        twice = Add(x, x)
        y = If(a) <
            then_branch = t () => (float[1, ?, ?] r) {
                r = If(b) <then_branch = tt () => (float[1, ?, ?] s) { v = Mul(w, k) s = Conv(twice, v) },
                           else_branch = te () => (float[1, ?, ?] s) { s = Conv(x, w) }> },
            else_branch = e () => (float[1, ?, ?] r) { r = Mul(x, k) }> }""")
    model.graph.initializer.append(numpy_helper.from_array(values(rng, [3, 2, 2]), "w"))
    check(model, *[[a, b, values(rng, [1, 2, n])] for n in [4, 5] for a in [True, False] for b in [True, False]])


def test_a_branch_that_does_not_fit_is_an_error_only_when_taken():
    model = parse("""g (bool c, float[2] x) => (float[2] y) { y = If(c) <
        then_branch = t () => (float[] r) { axes = Constant <value_ints = [0]> () r = Squeeze(x, axes) },
        else_branch = e () => (float[2] r) { r = Neg(x) }> }""")
    session, x = load(model).session(), np.float32([1, 2])
    assert session.run({"c": np.array(False), "x": x})["y"].tolist() == [-1, -2]
    with pytest.raises(tenon.Error, match=r'Squeeze "r": cannot drop axis 0'):
        session.run({"c": np.array(True), "x": x})


def test_refusals_inside_branches_are_listed():
    model = parse("""g (bool c, int64[2] x) => (int64[2] y) { y = If(c) <
        then_branch = t () => (int64[2] r) { r = Blur(x) }, else_branch = e () => (int64[2] r) { r = Sharpen(x) }> }""")
    with pytest.raises(tenon.Error, match=r"(?s)2 nodes.*Blur.*Sharpen"):
        load(model)


def test_a_loop_stops_on_its_count_or_condition_and_may_grow_its_values(rng):
    model = parse("""g (int64 n, bool go, float[?] x, float most) => (float[?] grown, float[?] sums) {
        grown, sums = Loop(n, go, x) <body = b (int64 i, bool c, float[?] s) => (bool on, float[?] t, float sum) {
            t = Concat <axis = 0> (s, x)
            sum = ReduceSum <keepdims = 0> (t)
            on = Less(sum, most) }> }""")
    x = np.float32([1, 2])
    check(model, [3, True, x, np.float32(100)], [9, True, x, np.float32(10)], [0, True, x, x[0]], [4, False, x, x[0]])


@pytest.mark.parametrize("backward", [0, 1])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_scan(rng, axis, backward):
    model = parse(f"""g (float[3] h, float[3, n] x) => (float[3] last, float[?, ?] all) {{
        last, all = Scan(h, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [{backward}],
            scan_output_axes = [{axis}], scan_output_directions = [{axis % 2}],
            body = b (float[3] s, float[3] e) => (float[3] t, float[3] o) {{
                m = MatMul(s, w) a = Add(m, e) t = Tanh(a) o = Neg(t) }}> }}""")
    model.graph.initializer.append(numpy_helper.from_array(values(rng, [3, 3]), "w"))
    check(model, *[[values(rng, [3]), values(rng, [3, n])] for n in [4, 1]])


FUNCTION = '<domain: "local", opset_import: ["": 18, "local": 1]>'


def test_functions_take_attributes_defaults_and_absent_inputs(rng):
    model = parse(f"""g (float[9] x) => (float[9] y) <float top = {{0.5}}> {{
            a = local.Outer <slope = 0.5> (x, top) b = local.Outer(a) y = local.Inner(b) }}
        {FUNCTION} Outer <slope: float = 2.0> (x, top) => (y) {{
            a = local.Inner <rate: float = @slope> (x) y = Clip(a, , top) }}
        {FUNCTION} Inner <rate> (x) => (y) {{ y = LeakyRelu <alpha: float = @rate> (x) }}""")
    x = values(rng, [9])
    assert_same([load(model).run(x)], [np.where(x < 0, x * 0.01, np.minimum(x, 0.5))])


def test_functions_that_multiply_or_recurse_are_refused():
    def chain(next_level):
        calls = "{} F{} (x) => (y) {{ a = local.F{next}(x) y = local.F{next}(a) }}"
        levels = "".join(calls.format(FUNCTION, level, next=next_level(level)) for level in range(22))
        last = f"{FUNCTION} F22 (x) => (y) {{ y = Identity(x) }}"
        return parse(f"g (float[1] x) => (float[1] y) {{ y = local.F0(x) }} {levels} {last}")

    with pytest.raises(tenon.Error, match="expand to this much"):
        load(chain(lambda level: level + 1))
    with pytest.raises(tenon.Error, match="nested more than"):
        load(chain(lambda level: level))


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers(rng, indices):
    model = parse("g (float[2, 3] x) => (float[2, 3] y) { y = Add(x, w) }")
    parts = numpy_helper.from_array(np.float32([7, 8]), "w"), numpy_helper.from_array(np.array(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    check(model, [values(rng, [2, 3])])


@pytest.mark.parametrize(("kind", "codes"), [(TensorProto.INT4, [-8, 7, -1]), (TensorProto.UINT4, [15, 0, 8])])
def test_four_bit_weights_are_for_dequantizing_alone(kind, codes):
    model = parse("g (float s) => (float[3] y) { y = DequantizeLinear(w, s) }", opset=21)
    model.graph.initializer.append(helper.make_tensor("w", kind, [3], codes))
    check(model, [np.float32(0.5)])
    model.graph.node[0].CopyFrom(helper.make_node("QuantizeLinear", ["s", "s", "w"], ["y"]))
    with pytest.raises(tenon.Error, match="only in DequantizeLinear"):
        load(model)


def test_an_error_found_late_names_the_operator_and_node():
    network = single("Reshape", np.ones([2, 3], np.float32), Const(np.array([0, 4])), name="fold")
    with pytest.raises(tenon.Error, match='Reshape "fold"'):
        load(network.model(declaration="free")).run(network.feeds)
    network = single("Trilu", np.ones([2], np.float32), name="mask")
    with pytest.raises(tenon.Error, match='Trilu "mask"'):
        load(network.model(declaration="free")).run(network.feeds)


def save_with_external_data(folder, **entries):
    """Saves x + [1, 2], with the constant at byte 3 of the file "weights"."""
    model = single("Add", np.float32([0, 0]), floats([0, 0])).model()
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in ({"location": "weights", "offset": "3"} | entries).items():
        tensor.external_data.add(key=key, value=value)
    folder.mkdir(exist_ok=True)
    (folder / "weights").write_bytes(b"pad" + np.float32([1, 2]).tobytes())
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def test_external_data_is_read_while_loading(tmp_path):
    path = save_with_external_data(tmp_path / "blobs")
    (tmp_path / "links").mkdir()
    for name in ["model.onnx", "weights"]:
        (tmp_path / "links" / name).symlink_to(path.parent / name)
    models = [tenon.load(path), tenon.load(tmp_path / "links" / "model.onnx")]
    (path.parent / "weights").write_bytes(b"")
    assert [model.run(np.float32([1, 1])).tolist() for model in models] == [[2, 3]] * 2
    with pytest.raises(tenon.Error, match="load the model by its path"):
        tenon.load(path.read_bytes())


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"location": "../model2/weights"}, "outside the model's folder"),
        ({"location": "{root}/model2/weights"}, "outside the model's folder"),
        ({"location": "link"}, "outside the model's folder"),
        ({"location": "absent/../link"}, "outside the model's folder"),
        ({"location": "absent"}, "absent"),
        ({"offset": "4"}, "runs past the end"),
        ({"offset": "-1"}, "offset or length"),
        ({"length": "4"}, "holds 4 bytes"),
    ],
)
def test_external_data_must_lie_in_the_folder_and_the_file(tmp_path, entries, words):
    other = save_with_external_data(tmp_path / "model2").parent
    path = save_with_external_data(
        tmp_path / "model", **{key: text.format(root=tmp_path) for key, text in entries.items()}
    )
    (path.parent / "link").symlink_to(other / "weights")
    with pytest.raises(tenon.Error, match=words):
        tenon.load(path)
