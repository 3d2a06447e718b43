"""The LiteRT delegate as a whole. Each operator's cases go through it too, in `check` and `check_runs`."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from delegation import Delegated, load_delegate, run
from test_tflite_control import Program, counting_loop, initializer, row, rows, signature, two_signatures
from test_tflite_files import classifier
from tflite_models import (
    TUNED,
    Node,
    Random,
    Tensor,
    assert_agree,
    constant,
    describe,
    describe_functions,
    feed,
    options,
    run_litert,
    schema,
    serialize,
    start_litert,
)

import tenon

OURS = "DELEGATE"
# An operator of LiteRT's that Tenon lacks. With one key and one row of values, it hands that row on.
THEIRS = "HASHTABLE_LOOKUP"


def through_litert(program, x):
    result, found = Tensor(x.dtype, x.shape), Tensor("uint8", (1,))
    program.nodes.append(Node(THEIRS, [constant([7]), constant([7]), x], [result, found]))
    return result


def compare(model, runs, **more):
    """Runs it with and without the delegate, and returns the former."""
    content = serialize(model)
    delegated, plain = Delegated(content, **more), start_litert(content, TUNED)
    for feeds in runs:
        for ours, theirs in zip(run(delegated, feeds), run(plain, feeds), strict=True):
            assert_agree(ours, theirs, 0)
    return delegated


def noise(*shape):
    return Random(sum(shape)).tensor("float32", shape).data


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"enable_fast_math": "true"}, 'no option "enable-fast-math"; choose from backends'),
        ({"backends": "cpu,npu"}, 'no backend "npu"'),
        ({"backends": ""}, "list of backends is empty"),
        ({"number_of_threads": "two"}, 'number-of-threads must be a whole number, not "two"'),
        ({"number_of_threads": "2.5"}, "whole number"),
        ({"number_of_threads": 2**40}, "whole number"),
        ({"number_of_threads": -1}, "threads must be"),
        ({"reduce_fp32_to_fp16": "yes"}, 'reduce-fp32-to-fp16 must be true or false, not "yes"'),
    ],
)
def test_a_wrong_option_goes_to_the_error_callback(given, message):
    with pytest.raises(ValueError, match=message):
        load_delegate(**given)


def test_null_arguments():
    library = ctypes.CDLL(tenon.litert_delegate_path())
    create, destroy = library.tflite_plugin_create_delegate, library.tflite_plugin_destroy_delegate
    create.restype, destroy.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    assert create(None, None, ctypes.c_size_t(1), None) is None
    made = create(None, None, ctypes.c_size_t(0), None)
    assert made is not None
    destroy(made)
    destroy(None)


@pytest.mark.parametrize("backends", ["CpuAcc", "CpuRef", "CpuAcc,CpuRef", "sample,cpu"])
def test_arm_nns_options(backends):
    delegate = load_delegate(backends=backends, number_of_threads=2, reduce_fp32_to_fp16=True)
    assert compare(classifier(), [[noise(1, 6, 6, 2)]], delegate=delegate).plan == [OURS]


def test_the_gpu_computes_in_halves_if_it_may():
    weights = Random(0).tensor("float32", [8, 8]).constant()
    content = serialize(
        describe(Node("FULLY_CONNECTED", [feed(noise(4, 8)), weights], [Tensor("float32")], options("FullyConnected")))
    )
    [exact] = run_litert(content, [noise(4, 8)])
    for allowed in False, True:
        model = Delegated(content, load_delegate(backends="GpuAcc", reduce_fp32_to_fp16=allowed))
        error = np.abs(run(model, [noise(4, 8)])[0] - exact).max()
        assert model.plan == [OURS]
        assert 1e-4 < error < 0.1 if allowed else error < 1e-4


def test_what_the_listed_backends_refuse_is_left():
    main = Program(x := row())
    main.giving(main.add("MUL", main.add("TANH", main.add("ADD", x, x)), x))
    model = compare(describe_functions(main), [rows(1)], delegate=load_delegate(backends="sample"))
    assert model.plan == [OURS, "TANH", OURS]


def layers(count, width=3):
    """Dense layers with float16 weights, and one of LiteRT's nodes after each."""
    main = Program(x := Tensor("float32", (1, width)))
    for layer in range(count):
        halves = Random(layer).tensor("float16", [width, width], -1 / width, 1 / width).constant()
        weights = main.add("DEQUANTIZE", halves, gives=Tensor("float32", halves.shape))
        x = through_litert(main, main.add("FULLY_CONNECTED", x, weights))
    return describe_functions(main.giving(x))


def test_it_takes_all_but_what_tenon_lacks():
    assert compare(layers(3), [[x] for x in rows(2)]).plan == [OURS, THEIRS] * 3


def test_weights_that_litert_needs_are_made_by_litert():
    main = Program(x := row())
    weights = main.add("DEQUANTIZE", constant([[1, 2, 3]], "float16"), gives=row())
    main.giving(main.add("MUL", x, weights), through_litert(main, weights))
    assert sorted(compare(describe_functions(main), [rows(1)]).plan) == [OURS, "DEQUANTIZE", THEIRS]


@pytest.mark.parametrize(("given", "threads"), [({"number_of_threads": 3}, 1), ({}, 3)])
def test_partitions_and_interpreters_share_their_threads(given, threads):
    def thread_ids():
        return {path.name for path in Path("/proc/self/task").iterdir()}

    content, delegate, before = serialize(layers(3, 1024)), load_delegate(**given), thread_ids()
    plain = OpResolverType[TUNED]  # LiteRT's default delegate would start threads too
    models = [Delegated(content, delegate, num_threads=threads, experimental_op_resolver_type=plain) for _ in range(2)]
    for model in models:
        run(model, [noise(1, 1024)])
    assert len(thread_ids() - before) == 2


def test_one_delegate_serves_interpreters_on_several_threads():
    content, delegate = serialize(classifier()), load_delegate(number_of_threads=2)

    def work(size):
        model, x = Delegated(content, delegate), noise(2, size, 64, 2)
        [expected] = run_litert(content, [x])
        for _ in range(20):
            assert_agree(*run(model, [x]), expected)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(60, 64)))


def test_it_follows_resizing_as_tensors_are_allocated():
    shapes = [(1, 6, 6, 2), (3, 6, 6, 2), (2, 6, 6, 2), (2, 5, 8, 2), (1, 6, 6, 2)]
    model = compare(classifier(), [[noise(*shape)] for shape in shapes])
    model.resize_tensor_input(0, (7, 9, 9, 2))
    model.allocate_tensors()
    assert model.get_output_details()[0]["shape"].tolist() == [7, 3]


def test_resizing_beyond_what_the_file_declares():
    main = Program(x := Tensor("float32", (1, 3), signature=[-1, 3]))
    shape = main.add("SHAPE", x, gives=Tensor("int32", (2,)))
    main.nodes[-1].options = options("Shape", outType=schema.TensorType.INT32)
    same = main.add("RESHAPE", x, main.add("NEG", main.add("NEG", shape)))
    main.giving(main.add("RANK", same, gives=Tensor("int32")), main.add("ADD", same, through_litert(main, x)))
    compare(describe_functions(main), [[noise(*shape)] for shape in [(1, 3), (1, 5), (1, 2, 2), (1, 3)]])


def test_a_model_that_cannot_take_its_default_sizes():
    x = Tensor("float32", (1, 1), noise(1, 1), signature=[1, -1])
    model = describe(Node("RESHAPE", [x, constant([-1, 2])], [Tensor("float32")]))
    assert compare(model, [[noise(1, 6)]]).plan == [OURS]


@pytest.mark.filterwarnings("ignore:.*experimental_preserve_all_tensors")
def test_sizes_that_depend_on_data():
    main = Program(x := Tensor("bool", (5,)))
    places = main.add("WHERE", x, gives=Tensor("int64", (1, 1)))
    model = describe_functions(main.giving(main.add("NEG", places), places))
    runs = [[np.arange(5) < count] for count in (2, 5, 1, 3)]
    assert compare(model, runs).plan == [OURS]
    assert compare(model, runs, experimental_preserve_all_tensors=True).plan == [OURS, OURS]


def test_a_shape_that_is_an_input():
    main = Program(x := Tensor("float32", (6,)), shape := Tensor("int32", (3,)))
    y = main.add("RESHAPE", x, shape, gives=Tensor("float32", (1, 1, 6)))
    main.giving(through_litert(main, main.add("NEG", y)))
    runs = [[noise(6), np.int32(sizes)] for sizes in ([1, 1, 6], [1, 3, 2], [1, 2, 3])]
    assert compare(describe_functions(main), runs).plan == [OURS, THEIRS]


def test_an_old_reshape_whose_second_input_is_never_written():
    operands = [feed(noise(6)), Tensor("int32")]
    model = describe(Node("RESHAPE", operands, [Tensor("float32")], options("Reshape", newShape=[2, 3])))
    assert compare(model, [[noise(6)]]).plan == ["RESHAPE"]


def test_outputs_that_repeat_inputs_and_each_other():
    main = Program(x := row())
    y = main.add("RESHAPE", x, constant([1, 3]))
    assert compare(describe_functions(main.giving(x, y, y, main.add("NEG", y))), [rows(1)]).plan == [OURS]


def test_tensors_are_bound_anew_and_may_share_memory():
    """As with custom allocations, which LiteRT's Python package does not offer."""
    x, y = feed(noise(64)), Tensor("float32")
    model = Delegated(serialize(describe(Node("REVERSE_V2", [x, constant([0])], [y]))))
    model.allocate_tensors()
    source, target = (model.context.tensors[index] for index in (0, 2))
    for start, end in (0, 64), (64, 0), (0, 0), (8, 0), (0, 64):
        memory = noise(128)
        expected = memory.copy()
        expected[end : end + 64] = memory[start : start + 64][::-1]
        source.data, target.data = memory[start:].ctypes.data, memory[end:].ctypes.data
        model.invoke()
        np.testing.assert_array_equal(memory, expected)


def test_an_error_in_a_run_reaches_litert_and_the_next_run_works():
    x, indices = feed(noise(4)), feed(np.int32([0]))
    model = Delegated(serialize(describe(Node("GATHER", [x, indices], [Tensor("float32")], options("Gather")))))
    with pytest.raises(RuntimeError, match=r"Tenon: .*outside an axis of size 4"):
        run(model, [x.data, np.int32([9])])
    np.testing.assert_array_equal(*run(model, [x.data, np.int32([3])]), x.data[3:])


def test_a_size_that_does_not_fit_is_an_error_and_the_next_one_works():
    main = Program(row(), row())
    model = compare(describe_functions(main.giving(main.add("ADD", *main.inputs))), [rows(2)])
    with pytest.raises(RuntimeError, match="Tenon: "):
        run(model, [noise(1, 3), noise(1, 4)])
    assert_agree(*run(model, rows(2)), sum(rows(2)))


def test_signatures():
    model = Delegated(two_signatures())
    a, b = np.abs(rows(2))
    assert model.plans == [[OURS], [OURS]]
    assert_agree(model.get_signature_runner("negate")(x=noise(4, 3))["minus"], -noise(4, 3))
    assert_agree(model.get_signature_runner("raise")(a=a, b=b)["power"], a**b)


def accumulator(finish=lambda _, y: y):
    main = Program(x := row())
    main.call_once(1)
    total = main.add(
        "ADD", main.read(main.handle("v")), main.add("SUM", x, constant([0]), gives=Tensor("float32", (3,)))
    )
    main.nodes[-2].options = options("Reducer")
    main.assign(main.handle("v"), total)
    return main.giving(finish(main, total)), initializer(("v",))


def test_resource_variables_outlast_resizing():
    runs = [[noise(count, 3)] for count in (1, 1, 4, 2)]
    assert compare(describe_functions(*accumulator()), runs).plan == [OURS]


def test_resource_variables_stay_with_litert_if_any_node_does():
    plan = compare(describe_functions(*accumulator(through_litert)), [rows(1)] * 3).plan
    assert set(plan) == {OURS, THEIRS, "CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"}


def test_signatures_go_on_sharing_their_variables():
    reader = Program(row())
    model = describe_functions(*accumulator(), reader.giving(reader.read(reader.handle("v"))))
    model.signatureDefs = [signature("add", 0, model, ["x"], ["y"]), signature("read", 2, model, ["x"], ["y"])]
    delegated = Delegated(serialize(model))
    for x in rows(2):
        total = delegated.get_signature_runner("add")(x=x)["y"]
        np.testing.assert_array_equal(delegated.get_signature_runner("read")(x=x)["y"], total)


def test_nodes_that_share_a_state_are_not_reordered():
    main, state = Program(x := row()), Tensor("float32", (1, 3), is_variable=True)
    weights, bias = Random(0).tensor("float32", [3, 3]).constant(), constant([1, 2, 3], "float32")
    before = main.add("ADD", through_litert(main, x), state)
    main.nodes.append(Node("RNN", [x, weights, weights, bias, state], [y := row()], options("RNN")))
    # LiteRT's default delegate would reorder them itself.
    resolver = OpResolverType[TUNED]
    model = compare(describe_functions(main.giving(before, y)), [rows(1)] * 3, experimental_op_resolver_type=resolver)
    assert model.plan == [THEIRS, "ADD", "RNN"]


def test_a_loop_stays_with_litert_and_its_subgraphs_are_taken():
    main = Program(limit := Tensor("int32"), x := row())
    main.giving(main.loop(1, 2, constant(0), limit, x)[2])
    model = describe_functions(main, *counting_loop([x], lambda body, x: [body.add("ADD", x, x)]))
    assert compare(model, [[np.array(3, "int32"), *rows(1)]]).plans == [["WHILE"], [OURS], [OURS]]
