"""Runs LiteRT with Tenon's delegate, and sees what is left to LiteRT through a second delegate that only looks."""

import ctypes
from ctypes import POINTER, c_int, c_int64, c_size_t, c_void_p

from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema

import tenon

NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
Prepare = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)


class Registration(ctypes.Structure):
    _fields_ = (("functions", c_void_p * 5), ("code", c_int))


class TensorHead(ctypes.Structure):
    _fields_ = (("type", c_int), ("data", c_void_p), ("rest", c_void_p * 12))


class Context(ctypes.Structure):
    _fields_ = (
        ("tensor_count", c_size_t),
        ("get_plan", ctypes.PYFUNCTYPE(c_int, c_void_p, POINTER(POINTER(c_int)))),
        ("tensors", POINTER(TensorHead)),
        ("unused", c_void_p * 4),
        ("get_node", ctypes.PYFUNCTYPE(c_int, c_void_p, c_int, POINTER(c_void_p), POINTER(POINTER(Registration)))),
    )


class Handle(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("prepare", Prepare),
        ("buffer_functions", c_void_p * 3),
        ("flags", c_int64),
        ("builder", c_void_p),
    )


class Onlooker:
    """Notes the operators in each subgraph's plan, in which a partition is a DELEGATE."""

    def __init__(self):
        plans, contexts = self.plans, self.contexts = [], []

        def prepare(address, _):
            context, plan = Context.from_address(address), POINTER(c_int)()
            node, registration = c_void_p(), POINTER(Registration)()
            context.get_plan(address, plan)
            contexts.append(context)
            plans.append([])
            for index in plan[1 : 1 + plan[0]]:
                context.get_node(address, index, node, registration)
                plans[-1].append(NAMES[registration.contents.code])
            return 0

        self.handle = Handle(prepare=Prepare(prepare), flags=1)  # which allows dynamic tensors

    def _get_native_delegate_pointer(self):
        return ctypes.addressof(self.handle)


def load_delegate(**options):
    options = {key.replace("_", "-"): value for key, value in options.items()}
    return interpreter.load_delegate(tenon.litert_delegate_path(), options)


class Delegated(interpreter.Interpreter):
    """`plans` has a list for each subgraph, and `plan` is the main one's."""

    def __init__(self, content, delegate=None, **more):
        onlooker = Onlooker()
        super().__init__(model_content=content, experimental_delegates=[delegate or load_delegate(), onlooker], **more)
        self.plans = onlooker.plans[:]
        self.plan = self.plans[0]
        self.context = onlooker.contexts[0]


def run(model, feeds):
    """Resizes the inputs where they have to be, and runs once."""
    details = model.get_input_details()
    for detail, array in zip(details, feeds, strict=True):
        model.resize_tensor_input(detail["index"], array.shape)
    model.allocate_tensors()
    for detail, array in zip(details, feeds, strict=True):
        model.set_tensor(detail["index"], array)
    model.invoke()
    return [model.get_tensor(detail["index"]) for detail in model.get_output_details()]
