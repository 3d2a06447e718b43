"""What a replica does with requests, without a cluster."""

import asyncio
import json

import numpy as np
import pytest
import row_models
import tiny_models
from hypothesis import given, settings
from hypothesis import strategies as st
from row_models import WEIGHTS, rows_of_noise
from starlette.requests import Request
from tritonclient import http as triton
from tritonclient.utils import np_to_triton_dtype

import tenon
from tenon.ray import deployment
from tenon.ray._endpoint import Endpoint
from tenon.ray._replica import Replica
from tenon.ray._runner import Runner

LENGTH = "Inference-Header-Content-Length"
TYPES = ["bool", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)), "float16", "float32", "float64"]


def post(model, *chunks, headers=None, method="POST", path="/v2/models/m/infer"):
    runner = Runner(model, 16, None)
    messages = [{"type": "http.request", "body": chunk, "more_body": True} for chunk in chunks]
    messages.append({"type": "http.request"})

    async def infer(feeds):
        return runner.run(feeds)

    async def receive():
        return messages.pop(0)

    listed = [(key.lower().encode(), str(value).encode()) for key, value in (headers or {}).items()]
    request = Request({"type": "http", "method": method, "path": path, "headers": listed}, receive)
    return asyncio.run(Endpoint("m", model, infer, 4096)(request))


def echo(dtype="float32", shape=(None, 2)):
    return tenon.load(tiny_models.identity(shape, dtype))


def body(request=None, **tensor):
    tensor = {"name": "x", "shape": [1, 2], "datatype": "FP32", "data": [1, 2]} | tensor
    return json.dumps({"inputs": [tensor]} | (request or {})).encode()


def refusal(response, status=400):
    assert (response.status_code, response.media_type) == (status, "application/json")
    ((key, message),) = json.loads(response.body).items()
    assert key == "error"
    return message


@pytest.mark.parametrize("binary_in", [False, True])
@pytest.mark.parametrize("binary_out", [False, True])
@pytest.mark.parametrize("dtype", TYPES)
def test_the_ends_of_every_type_come_back_unchanged(dtype, binary_in, binary_out):
    limits = None if dtype == "bool" else np.finfo(dtype) if dtype.startswith("float") else np.iinfo(dtype)
    x = np.array([[limits.min, limits.max] if limits else [False, True]], dtype)
    tensor = triton.InferInput("x", [1, 2], np_to_triton_dtype(x.dtype)).set_data_from_numpy(x, binary_in)
    outputs = [triton.InferRequestedOutput("y", binary_out)]
    sent, length = triton.InferenceServerClient.generate_request_body([tensor], outputs)
    response = post(echo(dtype), sent[:9], sent[9:], headers={LENGTH: length} if binary_in else {})
    assert (LENGTH in response.headers) == binary_out
    result = triton.InferenceServerClient.parse_response_body(response.body, header_length=response.headers.get(LENGTH))
    np.testing.assert_array_equal(result.as_numpy("y"), x, strict=True)


@pytest.mark.parametrize(
    ("shape", "data", "flat"), [([2, 2], [[1, 2], [3, 4.5]], [1, 2, 3, 4.5]), ([0, 2], [], []), ([], [7], [7])]
)
def test_data_may_be_nested_empty_or_a_scalar(shape, data, flat):
    response = post(echo(shape=None), body({"id": "first"}, shape=shape, data=data))
    outputs = [{"name": "y", "shape": shape, "datatype": "FP32", "data": flat}]
    assert json.loads(response.body) == {"model_name": "m", "id": "first", "outputs": outputs}


def test_an_output_overrides_the_requests_choice_of_binary():
    outputs = [{"name": "minus", "parameters": {"binary_data": False}}, {"name": "y"}]
    sent = body({"parameters": {"binary_data_output": True}, "outputs": outputs}, shape=[1, 3], data=[1, 0, 0])
    response = post(tenon.load(row_models.dense()), sent)
    length = int(response.headers[LENGTH])
    assert json.loads(response.body[:length])["outputs"][0]["data"] == [-1, 0, 0]
    assert response.body[length:] == WEIGHTS[0].tobytes()


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        *[("int8", value) for value in (128, -129, 1.5, True, "1", None, [1], {})],
        ("uint8", -1),
        ("int64", 2**63),
        ("uint64", 2**64),
        ("bool", 1),
        ("float16", 70000),
        ("float32", 1e39),
        ("float32", False),
        ("float64", 10**400),
    ],
)
def test_a_value_that_does_not_fit_is_refused(dtype, value):
    fine = False if dtype == "bool" else 0
    sent = body(datatype=np_to_triton_dtype(np.dtype(dtype)), data=[fine, value])
    assert refusal(post(echo(dtype), sent)).startswith('input "x"')


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        (b"", "not JSON"),
        (b"\xff", "not JSON"),
        (b"[" * 4000, "not JSON"),
        (body(data=[1, float("nan")]), "not JSON"),
        (body().replace(b"[1, 2]}", b"[1, 1e999]}"), "range"),
        (b"[]", "an object"),
        (b"{}", "request.inputs"),
        (b'{"inputs": []}', '"x" is missing'),
        (body(name="z"), "no input 'z'"),
        (body({"inputs": json.loads(body())["inputs"] * 2}), "given twice"),
        (body({"outputs": [{"name": "z"}]}), "no output 'z'"),
        (body({"id": 7}), "request.id"),
        (body({"parameters": {"sequence_id": 1}}), "sequence_id: this server does not support it"),
        (body({"outputs": [{"name": "y", "parameters": {"classification": 3}}]}), "classification"),
        (body(datatype="FP64"), "must be FP32"),
        (body(shape=[2]), "shape must be [-1, 2]"),
        (body(shape=[-1, 2]), "shape.0"),
        (body(shape=[True, 2]), "shape.0"),
        (body(shape=[2**70, 2]), "has 2 values"),
        (body(shape=[2, 2], data=[[1, 2, 3], [4]]), "not nested as"),
        (body(data="12"), "must be a list"),
        (body(data=None), "either data or"),
        (body(parameters={"binary_data_size": 8}), "either data or"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_request_is_refused(sent, reason):
    assert reason in refusal(post(echo(), sent))


@pytest.mark.parametrize(
    ("size", "data", "length", "reason"),
    [
        (2, b"\0\2", None, "0 or 1"),
        (3, b"\0\0\0", None, "takes 2 bytes"),
        (2, b"\0", None, "only 1 of its 2"),
        (2, b"\0\0\0", None, "1 bytes that no input"),
        (2, b"\0\0", 999, "but the body has"),
        (2, b"\0\0", -1, "count of bytes"),
    ],
)
def test_malformed_binary_data_are_refused(size, data, length, reason):
    text = body(datatype="BOOL", data=None, parameters={"binary_data_size": size})
    assert reason in refusal(post(echo("bool"), text, data, headers={LENGTH: length or len(text)}))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "binary_data_size"]), inner),
    max_leaves=6,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.sampled_from(["name", "shape", "datatype", "data", "parameters"]), JSON)
def test_any_value_in_any_field_gets_an_answer_or_a_refusal(field, value):
    response = post(echo(shape=None), body(**{field: value}))
    assert response.status_code == 200 or refusal(response)


def test_other_faults_have_their_own_statuses():
    assert "4096 bytes" in refusal(post(echo(), headers={"Content-Length": 4097}), 413)
    assert "4096 bytes" in refusal(post(echo(), b" " * 4000, b" " * 97), 413)
    assert "gzip" in refusal(post(echo(), body(), headers={"Content-Encoding": "gzip"}), 415)
    assert "takes POST" in refusal(post(echo(), method="GET"), 405)
    assert "no versions" in refusal(post(echo(), body(), path="/v2/models/m/versions/1/infer"), 404)


def test_an_empty_tensor_cannot_ask_for_a_huge_answer():
    nodes = [row_models.constant("axes", [1]), row_models.node("ReduceSum", ["x", "axes"], ["y"], keepdims=0)]
    sums = tenon.load(tiny_models.onnx_model(nodes, {"x": [None, None]}, {"y": [None]}))
    assert post(sums, body(shape=[1024, 0], data=[])).status_code == 200
    assert "is empty, but" in refusal(post(sums, body(shape=[1025, 0], data=[])), 413)


@pytest.mark.parametrize("step", ["_runner.run_afresh", "_protocol.write_response"])
def test_a_lack_of_memory_is_a_refusal(step, monkeypatch):
    monkeypatch.setattr(f"tenon.ray.{step}", lambda *_: np.empty(2**60, np.uint8))
    assert "no memory" in refusal(post(echo(), body()), 413)


def test_a_lack_of_memory_does_not_fail_the_batch(monkeypatch):
    def run(session, feeds, timeout):
        return np.empty(2**60, np.uint8) if len(feeds["x"]) > 1 else session.run(feeds)

    monkeypatch.setattr("tenon.ray._runner.run_afresh", run)
    small, large = Runner(echo(), 16, None).run_batch([{"x": np.ones((rows, 2), np.float32)} for rows in (1, 2)])
    assert (small["y"].tolist(), large.code) == ([[1, 1]], "out_of_memory")


def test_requests_that_there_is_no_memory_to_join_run_apart(monkeypatch):
    runner, requests = Runner(echo(), 16, None), [{"x": np.float32([[value, value]])} for value in (1, 2)]
    monkeypatch.setattr("numpy.concatenate", lambda _: np.empty(2**60, np.uint8))
    assert [answer["y"].tolist() for answer in runner.run_batch(requests)] == [[[1, 1]], [[2, 2]]]


def test_requests_share_runs_up_to_the_limit():
    runner = Runner(tenon.load(row_models.mixing("count of rows")), 4, None, is_vouched_for=True)  # Its result tells.
    answers = runner.run_batch([{"x": np.full((rows, 3), 60, np.float32)} for rows in (1, 3, 2, 1, 0, 5)])
    assert [answer["y"][:, 0].tolist() for answer in answers] == [[15], [15] * 3, [20] * 2, [20], [], [12] * 5]


@pytest.mark.parametrize(
    ("kind", "requests", "runs"),
    [
        ("three rows alone", [1, 1, 2], [4]),
        ("three rows alone", [1, 2], [1, 2]),
        ("three rows alone", [1, 3], [1, 3]),
        ("dynamic quantization", [1, 1], [1, 1]),
    ],
)
def test_requests_share_a_run_only_if_it_and_each_of_theirs_are_proved(runs_of, kind, requests, runs):
    model, counts = tenon.load(row_models.mixing(kind)), runs_of("_runner")
    arrays = np.split(rows_of_noise(sum(requests)), np.cumsum(requests)[:-1])
    answers = Runner(model, 16, None).run_batch([{"x": x} for x in arrays])
    assert counts == runs
    np.testing.assert_equal([answer["y"] for answer in answers], list(map(model.run, arrays)))


@pytest.mark.parametrize(
    ("content", "independent_rows", "runs"),
    [(row_models.dense(), None, [2]), (row_models.dense(), False, [1]), (row_models.mixing("noise"), None, [1, 1])],
    ids=["proved", "forbidden", "not proved"],
)
def test_a_replica_joins_requests_by_default(monkeypatch, runs_of, content, independent_rows, runs):
    def with_company(**_):
        """Stands for Serve's queue, which works only in a cluster."""
        return lambda run_batch: lambda feeds: run_batch([feeds, feeds])

    monkeypatch.setattr("ray.serve.batch", with_company)
    replica, counts = Replica(tenon.load(content), "m", independent_rows, {}, 16, 4096, None), runs_of("_runner")
    asyncio.run(replica._endpoint._infer({"x": rows_of_noise(1)}))
    assert counts == runs


def test_a_bad_request_does_not_fail_its_batch():
    requests = [[[0, 1]], [[2]], [[1, 99]], [[2, 2], [1, 0]], [[1]]]
    answers = Runner(tenon.load(row_models.lookup()), 16, None).run_batch([{"x": np.int64(x)} for x in requests])
    assert isinstance(answers.pop(2), tenon.Error)
    assert [answer["y"].tolist() for answer in answers] == [[[10, 20]], [[30]], [[30, 30], [20, 10]], [[20]]]


def test_inputs_that_differ_in_rows_are_not_joined():
    one, two = rows_of_noise(1), rows_of_noise(2)
    runner = Runner(tenon.load(tiny_models.sum_and_difference((None, 3))), 16, None)
    for answer in runner.run_batch([{"a": one, "b": two}, {"a": two, "b": one}]):
        np.testing.assert_array_equal(answer["sum"], one + two)


def test_no_state_passes_from_request_to_request(test_data):
    model = tenon.load(test_data / "models/mnist_lstm_f32.tflite")
    (source,), (result,) = model.inputs, model.outputs
    feeds = {source.name: np.random.default_rng(0).random(source.shape, np.float32)}
    session, runner = model.session(), Runner(model, 16, None)
    first, second = (session.run(feeds)[result.name] for _ in range(2))
    assert (first != second).any()
    np.testing.assert_array_equal([runner.run(feeds)[result.name] for _ in range(2)], [first, first])


@pytest.mark.parametrize("content", [*map(row_models.mixing, row_models.MIXING), row_models.dense(4)], ids=range(5))
def test_a_false_claim_of_independent_rows_is_refused(content):
    with pytest.raises(tenon.Error, match="independent_rows=True does not hold"):
        deployment(tenon.load(content), independent_rows=True)


@pytest.mark.parametrize(
    "options",
    [
        {"name": "a/b"},
        {"max_batch_rows": 0},
        {"max_request_bytes": -1},
        {"timeout": 0},
        {"independent_rows": "no"},
        {"independent_rows": True, "trial_shapes": {"z": [1, 3]}},
        {"independent_rows": True, "trial_shapes": {"x": [1, 4]}},
    ],
)
def test_a_bad_option_is_an_error(options):
    with pytest.raises(tenon.Error, match=list(options)[-1]):
        deployment(tenon.load(row_models.dense()), **options)
