"""Makes small .tflite models, and compares what Tenon and LiteRT's reference kernels give on them."""

import warnings
from dataclasses import replace

import delegation
import numpy as np
from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema
from tflite_writer import Function, Node, Tensor, describe_functions, serialize, tensors_of
from tflite_writer import add_buffer as add_buffer
from tflite_writer import options as options

import tenon

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
QUANTIZED = ["uint8", "int8", "int16"]
TUNED = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"  # The reference kernels lack some operators.
VARIABLE_OPERATORS = ["CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"]
REAL = ["float32", *QUANTIZED]


def feed(array):
    array = np.asarray(array)
    return Tensor(array.dtype.name, array.shape, array)


def constant(values, dtype="int32"):
    return feed(np.asarray(values, dtype)).constant()


def computed(values):
    """Integers that a node makes, so that they are not yet known when the model is imported."""
    negated = constant(-np.asarray(values))
    made = Tensor("int32", negated.shape)
    made.source = Node("NEG", [negated], [made])
    return made


def output(dtype, low=-4.0, high=4.0):
    """A tensor for real values; if quantized, it covers about the range from `low` to `high`."""
    if dtype not in QUANTIZED:
        return Tensor(dtype)
    if dtype == "int16":
        return Tensor(dtype, scale=[max(-low, high) / 32767], zero_point=[0])
    scale = (high - min(low, 0)) / 255
    return Tensor(dtype, scale=[scale], zero_point=[np.iinfo(dtype).min + round(-min(low, 0) / scale)])


def fixed_output(dtype, scale, zero_point):
    """For operators that prescribe their output's quantization, given here as for uint8."""
    if dtype == "int16":
        return Tensor(dtype, scale=[1 / 32768], zero_point=[0])
    if dtype in QUANTIZED:
        return Tensor(dtype, scale=[scale], zero_point=[zero_point + np.iinfo(dtype).min])
    return Tensor(dtype)


class Random:
    """Draws attributes and tensors."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def integer(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def integers(self, count, low, high):
        return [self.integer(low, high) for _ in range(count)]

    def flag(self):
        return bool(self.integer(0, 1))

    def shape(self, least_rank=1, most_rank=4):
        return self.integers(self.integer(least_rank, most_rank), 1, 5)

    def axis(self, rank):
        return self.integer(-rank, rank - 1)

    def broadcastable(self, shape):
        return [size if self.flag() else 1 for size in shape[self.integer(0, len(shape)) :]]

    def parameter(self, values):
        return constant(values) if self.flag() else computed(values)

    def tensor(self, dtype, shape, low=-3.0, high=4.0, like=None):
        real = self.rng.uniform(low, high, shape)
        made = like.like() if like else output(dtype, low, high)
        if dtype == "bool":
            real = real > (low + high) / 2
        elif made.scale:
            limits = np.iinfo(dtype)
            real = np.clip(np.rint(real / made.scale[0]) + made.zero_point[0], limits.min, limits.max)
        return replace(made, shape=tuple(shape), data=np.asarray(real).astype(dtype))


def draws(count=12):
    return [Random(seed) for seed in range(count)]


def _inputs(nodes):
    return [tensor for tensor in tensors_of(nodes) if tensor.data is not None and not tensor.is_constant]


def describe(*nodes):
    """A model whose inputs are the tensors with feeds, and whose outputs are the last node's."""
    return describe_functions(Function(_inputs(nodes), list(nodes), nodes[-1].outputs))


def load(model, backend="ref", **more):
    return tenon.load(model if isinstance(model, bytes) else serialize(model), backends=[backend], threads=1, **more)


def run_tenon(model, feeds, session=None):
    results = (session or model.session()).run(
        {spec.name: array for spec, array in zip(model.inputs, feeds, strict=True)}
    )
    return [results[spec.name] for spec in model.outputs]


def start_litert(content, kernels="BUILTIN_REF"):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return interpreter.Interpreter(
            model_content=content, num_threads=1, experimental_op_resolver_type=interpreter.OpResolverType[kernels]
        )


def trace_litert(content, runs, kernels="BUILTIN_REF"):
    """The outputs for each list of feeds in turn, all of the first one's shapes."""
    model = start_litert(content, kernels)
    inputs = [detail["index"] for detail in model.get_input_details()]
    for index, array in zip(inputs, runs[0], strict=True):
        model.resize_tensor_input(index, array.shape)
    model.allocate_tensors()
    trace = []
    for feeds in runs:
        for index, array in zip(inputs, feeds, strict=True):
            model.set_tensor(index, array)
        model.invoke()
        trace.append([model.get_tensor(detail["index"]) for detail in model.get_output_details()])
    return trace


def run_litert(content, feeds, kernels="BUILTIN_REF"):
    return trace_litert(content, [feeds], kernels)[0]


def assert_agree(actual, expected, steps=1, context="", tolerance=2e-5):
    """Floats agree to rounding, and integers to within `steps`."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), context
    if actual.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, err_msg=context)
    else:
        np.testing.assert_allclose(actual.astype(np.int64), expected.astype(np.int64), 0, steps, err_msg=context)


def check(*nodes, steps=1, kernels="BUILTIN_REF", tolerance=2e-5):
    """Compares as the model stands, and with every size of its inputs free, so that translation has to wait.
    The LiteRT delegate must take the whole model, and agree too.

    `steps` is the room that quantized outputs get; plain integers must be equal.
    """
    feeds = [tensor.data for tensor in _inputs(nodes)]
    model = describe(*nodes)
    expected = run_litert(serialize(model), feeds, kernels)
    context = "\n".join(
        f"{node.type} {[tensor and tensor.shape for tensor in node.inputs]} {node.options and vars(node.options)}"
        for node in nodes
    )
    subgraph = model.subgraphs[0]
    delegated = delegation.Delegated(serialize(model))
    assert delegated.plan == ["DELEGATE"], context
    results = {"delegate": delegation.run(delegated, feeds)}
    for backend, free in ("ref", False), ("cpu", False), ("ref", True):
        for index in subgraph.inputs if free else []:
            subgraph.tensors[index].shapeSignature = [-1] * len(subgraph.tensors[index].shape)
        results[f"{backend}, {free=}"] = run_tenon(load(model, backend), feeds)
    for way, actual in results.items():
        for tensor, ours, theirs in zip(nodes[-1].outputs, actual, expected, strict=True):
            assert_agree(ours, theirs, steps if tensor.scale else 0, f"{context}, {way}", tolerance)
    return expected


def check_runs(model, runs, oracle=None, steps=0, tolerance=2e-5, kernels="BUILTIN_REF"):
    """Compares several runs in a row: in a new session, and again once that is reset. LiteRT runs any `oracle`."""
    expected = trace_litert(serialize(oracle or model), runs, kernels)
    for backend in "ref", "cpu":
        loaded = load(model, backend)
        session = loaded.session()
        for start in "new", "reset":
            for number, (feeds, outputs) in enumerate(zip(runs, expected, strict=True)):
                for ours, theirs in zip(run_tenon(loaded, feeds, session), outputs, strict=True):
                    assert_agree(ours, theirs, steps, f"{backend}, {start} session, run {number}", tolerance)
            session.reset()
    check_delegated_runs(model, runs, expected, steps, tolerance)
    return expected


def check_delegated_runs(model, runs, expected, steps, tolerance):
    delegated = delegation.Delegated(serialize(model))
    if {"IF", "WHILE"} & set(delegated.plan):
        assert {name for plan in delegated.plans for name in plan} <= {"DELEGATE", "IF", "WHILE", *VARIABLE_OPERATORS}
    else:
        assert delegated.plan == ["DELEGATE"]
    # LiteRT's reset is for the states of cells, and leaves resource variables alone.
    has_cells = any(tensor.isVariable for tensor in model.subgraphs[0].tensors)
    for start in ["new", "reset"] if has_cells else ["new"]:
        for number, (feeds, outputs) in enumerate(zip(runs, expected, strict=True)):
            for ours, theirs in zip(delegation.run(delegated, feeds), outputs, strict=True):
                assert_agree(ours, theirs, steps, f"delegate, {start}, run {number}", tolerance)
        delegated.reset_all_variables()


def check_in_reals(node, steps=1):
    """For where LiteRT's integer kernel is coarse: compares with its float kernel between exact conversions."""
    x, y = node.inputs[0], node.outputs[0]
    real_x, real_y = Tensor("float32"), Tensor("float32")
    in_reals = describe(
        Node("DEQUANTIZE", [x], [real_x]),
        replace(node, inputs=[real_x, *node.inputs[1:]], outputs=[real_y]),
        Node("QUANTIZE", [real_y], [y]),
    )
    [expected] = run_litert(serialize(in_reals), [x.data])
    [actual] = run_tenon(load(describe(node)), [x.data])
    assert_agree(actual, expected, steps, node.type)
