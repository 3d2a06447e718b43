"""Variables, branches, loops and signatures."""

import numpy as np
import pytest
from tflite_models import (
    TUNED,
    Function,
    Node,
    Random,
    Tensor,
    assert_agree,
    check_runs,
    constant,
    describe_functions,
    load,
    options,
    run_tenon,
    schema,
    serialize,
    start_litert,
)

import tenon

OPTIONS = {"ADD": "Add", "MUL": "Mul", "CONCATENATION": "Concatenation", "FULLY_CONNECTED": "FullyConnected"}


class Program(Function):
    """Writes a subgraph one node at a time."""

    def __init__(self, *inputs):
        super().__init__(list(inputs), [], [])

    def add(self, name, *inputs, gives=None):
        result = gives or like(inputs[0])
        self.nodes.append(Node(name, list(inputs), [result], options(OPTIONS[name]) if name in OPTIONS else None))
        return result

    def handle(self, name, container=""):
        result = Tensor("resource")
        self.nodes.append(Node("VAR_HANDLE", [], [result], options("VarHandle", sharedName=name, container=container)))
        return result

    def read(self, handle):
        return self.add("READ_VARIABLE", handle, gives=row())

    def assign(self, handle, value):
        self.nodes.append(Node("ASSIGN_VARIABLE", [handle, value], []))

    def call_once(self, subgraph):
        self.nodes.append(Node("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=subgraph)))

    def branch(self, condition, first, second, inputs, outputs):
        settings = options("If", thenSubgraphIndex=first, elseSubgraphIndex=second)
        self.nodes.append(Node("IF", [condition, *inputs], outputs, settings))
        return outputs

    def loop(self, test, body, *inputs):
        outputs = [like(tensor) for tensor in inputs]
        settings = options("While", condSubgraphIndex=test, bodySubgraphIndex=body)
        self.nodes.append(Node("WHILE", list(inputs), outputs, settings))
        return outputs

    def giving(self, *outputs):
        self.outputs = list(outputs)
        return self


def like(tensor):
    return Tensor(tensor.dtype, tensor.shape, None, tensor.scale, tensor.zero_point, signature=tensor.signature)


def row():
    return Tensor("float32", (1, 3))


def rows(count):
    return [Random(seed).tensor("float32", [1, 3]).data for seed in range(count)]


def initializer(*names, is_computed=False):
    program = Program()
    for offset, name in enumerate(names):
        value = constant([[1 + offset, 2, 3]], "float32")
        program.assign(program.handle(*name), program.add("NEG", value) if is_computed else value)
    return program


@pytest.mark.parametrize("is_computed", [False, True])
def test_variables_carry_over(is_computed):
    main = Program(x := row())
    main.call_once(1)
    total, last = main.handle("v", "a"), main.handle("v", "b")
    before = main.read(last)
    main.assign(total, main.add("ADD", main.read(total), x))
    main.assign(last, x)
    main.giving(main.read(main.handle("v", "a")), before)
    model = describe_functions(main, initializer(("v", "a"), ("v", "b"), is_computed=is_computed))
    check_runs(model, [[x] for x in rows(4)], kernels=TUNED)

    loaded = load(model)
    first, second = loaded.session(), loaded.session()
    fresh = run_tenon(loaded, rows(1), first)
    np.testing.assert_array_equal(run_tenon(loaded, rows(1), second), fresh)


def test_a_variable_without_an_initial_value_must_be_assigned_first():
    main = Program(x := row())
    main.assign(handle := main.handle("scratch"), x)
    main.giving(main.read(handle))
    check_runs(describe_functions(main), [[x] for x in rows(2)], kernels=TUNED)
    del main.nodes[1]
    with pytest.raises(tenon.Error, match='"scratch" has no initial value'):
        load(describe_functions(main))


def test_branches_that_differ_in_shape():
    main = Program(condition := Tensor("bool"), x := row())
    weights = Random(0).tensor("float32", [2, 3]).constant()
    main.giving(*main.branch(condition, 1, 2, [x, weights], [Tensor("float32", (1, 2), signature=[1, -1])]))
    dense, same = Program(row(), like(weights)), Program(row(), like(weights))
    dense.giving(dense.add("FULLY_CONNECTED", *dense.inputs, gives=Tensor("float32", (1, 2))))
    same.giving(same.add("NEG", same.inputs[0]))
    runs = [[np.array(flag), x] for flag, x in zip([True, False, False, True], rows(4), strict=True)]
    check_runs(describe_functions(main, dense, same), runs, kernels=TUNED)


def test_one_branch_assigns_a_variable():
    main = Program(condition := Tensor("bool", (1,)), x := row())
    main.call_once(1)
    [y] = main.branch(condition, 2, 3, [x], [row()])
    main.giving(y, main.read(main.handle("v")))
    writes, reads = Program(row()), Program(row())
    writes.assign(writes.handle("v"), *writes.inputs)
    writes.giving(writes.add("NEG", *writes.inputs))
    reads.giving(reads.add("MUL", reads.read(reads.handle("v")), *reads.inputs))
    runs = [[np.array([flag]), x] for flag, x in zip([False, True, False, True], rows(4), strict=True)]
    check_runs(describe_functions(main, initializer(("v",)), writes, reads), runs, kernels=TUNED)


def counting_loop(carried, step):
    """The condition and body of a loop over (count, limit, carried...)."""
    test, body = (Program(Tensor("int32"), Tensor("int32"), *map(like, carried)) for _ in range(2))
    test.giving(test.add("LESS", *test.inputs[:2], gives=Tensor("bool")))
    count, limit, *values = body.inputs
    return test, body.giving(body.add("ADD", count, constant(1)), limit, *step(body, *values))


def check_loop(main, *others):
    runs = [[np.array(limit, "int32"), x] for limit, x in zip([3, 0, 1, 4], rows(4), strict=True)]
    check_runs(describe_functions(main, *others), runs, kernels=TUNED)


def test_a_loop_with_weights():
    main = Program(limit := Tensor("int32"), x := row())
    weights = Random(0).tensor("float32", [3, 3], -1, 1).constant()
    count, _, y, _ = main.loop(1, 2, constant(0), limit, x, weights)
    check_loop(
        main.giving(count, y), *counting_loop([x, weights], lambda body, x, w: [body.add("FULLY_CONNECTED", x, w), w])
    )


def test_a_loop_that_swaps_its_values():
    main = Program(limit := Tensor("int32"), x := row())
    main.giving(*main.loop(1, 2, constant(0), limit, x, main.add("NEG", x))[2:])
    check_loop(main, *counting_loop([x, x], lambda body, a, b: [body.add("ADD", a, b), body.add("ABS", a)]))


def growing_loop(signature):
    main = Program(limit := Tensor("int32"), x := row())
    main.giving(main.loop(1, 2, constant(0), limit, x)[2])
    growing = Tensor("float32", (1, 3), signature=signature)
    return main, *counting_loop([growing], lambda body, x: [body.add("CONCATENATION", x, body.add("NEG", x))])


def test_a_loop_whose_value_grows():
    check_loop(*growing_loop([-1, 3]))


def test_growth_that_the_file_does_not_declare_is_an_error():
    with pytest.raises(tenon.Error, match=r"declared as float32 \[1, 3\]"):
        run_tenon(load(describe_functions(*growing_loop(None))), [np.array(2, "int32"), *rows(1)])


def test_a_loop_within_a_loop():
    main = Program(limit := Tensor("int32"), x := row())
    main.giving(main.loop(1, 2, constant(0), limit, x)[2])
    outer = counting_loop([x], lambda body, x: [body.loop(3, 4, constant(0), body.inputs[0], x)[2]])
    check_loop(main, *outer, *counting_loop([x], lambda body, x: [body.add("ADD", x, x)]))


def test_a_loop_updates_a_variable_through_its_handle():
    def accumulate(body, x, handle):
        body.assign(handle, body.add("ADD", body.read(handle), x))
        return [body.add("NEG", body.read(handle)), handle]

    main = Program(limit := Tensor("int32"), x := row())
    main.call_once(3)
    _, _, y, _ = main.loop(1, 2, constant(0), limit, x, handle := main.handle("v"))
    check_loop(main.giving(y, main.read(handle)), *counting_loop([x, handle], accumulate), initializer(("v",)))


def test_refusals_reach_into_subgraphs():
    main = Program(limit := Tensor("int32"), x := row())
    main.giving(main.add("STABLEHLO_CBRT", main.loop(1, 2, constant(0), limit, x)[2]))
    with pytest.raises(tenon.Error, match=r"2 nodes(.|\n)*STABLEHLO_ABS(.|\n)*STABLEHLO_CBRT"):
        load(describe_functions(main, *counting_loop([x], lambda body, x: [body.add("STABLEHLO_ABS", x)])))


@pytest.mark.parametrize(
    ("subgraph", "message"), [(0, "deep|damaged"), (1, "deep|damaged"), (7, "no subgraph 7"), (-1, "no subgraph")]
)
def test_a_wrong_call_is_refused(subgraph, message):
    programs = [Program(Tensor("bool")) for _ in range(2)]
    for program in programs:
        program.giving(*program.branch(*program.inputs, subgraph, subgraph, program.inputs, [Tensor("bool")]))
    with pytest.raises(tenon.Error, match=message):
        load(describe_functions(*programs))


def signature(key, index, model, inputs, outputs):
    def entries(names, tensors):
        return [schema.TensorMapT(name, tensor) for name, tensor in zip(names, tensors, strict=True)][::-1]

    subgraph = model.subgraphs[index]
    return schema.SignatureDefT(entries(inputs, subgraph.inputs), entries(outputs, subgraph.outputs), key, index)


def two_signatures(names=("a", "b")):
    power, negate = Program(row(), row()), Program(row())
    power.giving(power.add("POW", *power.inputs))
    model = describe_functions(power, negate.giving(negate.add("NEG", *negate.inputs)))
    model.signatureDefs = [
        signature("negate", 1, model, ["x"], ["minus"]),
        signature("raise", 0, model, names, ["power"]),
    ]
    return serialize(model)


@pytest.mark.parametrize(("key", "names"), [("raise", ["a", "b"]), ("negate", ["x"])])
def test_a_signature_is_chosen_by_name(key, names):
    feeds = dict(zip(names, np.abs(rows(len(names))), strict=True))
    expected = start_litert(two_signatures()).get_signature_runner(key)(**feeds)
    model = load(two_signatures(), signature=key)
    assert [(spec.name, spec.alias) for spec in model.inputs] == [(name, f"t{at}") for at, name in enumerate(names)]
    [(name, actual)] = model.session().run(feeds).items()
    assert_agree(actual, expected[name])


def test_a_compiled_file_keeps_every_signature(tmp_path):
    (tmp_path / "model").write_bytes(two_signatures())
    tenon.compile(tmp_path / "model", tmp_path / "compiled", signature="negate")
    for key in [None, "raise", "negate"]:
        original, compiled = (tenon.load(tmp_path / name, signature=key) for name in ["model", "compiled"])
        assert (compiled.inputs, compiled.outputs) == (original.inputs, original.outputs)
        feeds = np.abs(rows(len(original.inputs)))
        np.testing.assert_array_equal(compiled.run(*feeds), original.run(*feeds))


def test_the_command_takes_a_signature(cli, tmp_path):
    (tmp_path / "model").write_bytes(two_signatures())
    assert "minus or t1: float32" in cli("inspect", "model", "--signature", "negate").stdout


def test_a_signatures_names_serve_as_aliases():
    a, b = np.abs(rows(2))
    power = np.zeros_like(a)
    results = load(two_signatures()).session().run({"t0": a, "b": b}, outputs={"power": power})
    assert results["t2"] is power
    assert_agree(power, a**b)
    with pytest.raises(tenon.Error, match="twice"):
        load(two_signatures()).session().run({"t0": a, "a": a, "b": b})


def test_an_ambiguous_alias_is_left_out():
    assert [spec.alias for spec in load(two_signatures(("t1", "b"))).inputs] == [None, "b"]


def test_an_unknown_signature_is_named_with_the_others():
    with pytest.raises(tenon.Error, match='no signature "train"; it has "negate", "raise"'):
        load(two_signatures(), signature="train")


def write_to_list(program, items, index, item, skip=1):
    """`items[index : index + skip] = item`, as converters spell it."""
    rest = Tensor("float32", items.shape, signature=[-1, *items.shape[1:]])

    def bounds(first, other):
        first = program.add("RESHAPE", first, constant([1]), gives=Tensor("int32", (1,)))
        return program.add("CONCATENATION", first, constant([other]), gives=Tensor("int32", (2,)))

    before = program.add("SLICE", items, constant([0, 0]), bounds(index, -1), gives=like(rest))
    start = bounds(program.add("ADD", index, constant(skip)), 0)
    after = program.add("SLICE", items, start, constant([-1, -1]), gives=like(rest))
    return program.add("CONCATENATION", before, item, after, gives=rest)


def list_writer(skip=1):
    main = Program(items := Tensor("float32", (4, 3)), index := Tensor("int32"), x := row())
    return describe_functions(main.giving(write_to_list(main, items, index, x, skip)))


def list_writes(*indices):
    items = np.concatenate(rows(4))
    return [[items, np.array(index, "int32"), -rows(1)[0]] for index in indices]


def test_a_write_to_a_list_is_one_plan_for_every_index():
    check_runs(list_writer(), list_writes(0, 3, 1, 2), kernels=TUNED)
    assert load(list_writer()).arena_bytes() < 1024  # which a model that runs in stages cannot tell


@pytest.mark.parametrize("index", [-1, 4, 2**31 - 1])
@pytest.mark.parametrize("backend", ["ref", "cpu"])
def test_a_write_outside_a_list_fails(backend, index):
    with pytest.raises(tenon.Error, match="is outside an axis of size 4"):
        run_tenon(load(list_writer(), backend), *list_writes(index))


@pytest.mark.parametrize("skip", [0, 2])
def test_slices_that_only_resemble_a_write_to_a_list(skip):
    check_runs(list_writer(skip), list_writes(0, 2, 1), kernels=TUNED)
