import numpy as np
import pytest
import tiny_models
from onnx import helper

import tenon


@pytest.mark.parametrize(("name", "backend"), [("CpuRef", "ref"), ("CpuAcc", "cpu")])
def test_takes_arm_nns_names(name, backend):
    session = tenon.load(tiny_models.sum_and_difference(), backends=[name]).session()
    assert {step.backend for step in session.profile(dict.fromkeys("ab", np.ones((2, 3), np.float32)))} == {backend}
    with pytest.raises(tenon.Error, match=f'no option "{backend}.colour"'):
        tenon.load(tiny_models.SAMPLE, backends=[backend], options={f"{name}.colour": "red"})
    with pytest.raises(tenon.Error, match="under two names"):
        tenon.load(tiny_models.SAMPLE, backends=[name], options={f"{name}.a": "1", f"{backend}.a": "2"})


def test_gpu_acc_is_opencl():
    with pytest.raises(tenon.Error, match=r'no option "opencl\.precison".*Did you mean "precision"\?'):
        tenon.load(tiny_models.SAMPLE, backends=["GpuAcc"], options={"GpuAcc.precison": "fp16"})


@pytest.mark.parametrize(
    ("typed", "meant"), [("CPU", "cpu"), ("cup", "cpu"), ("opnecl", "opencl"), ("gpu", "GpuAcc"), ("vulkan", None)]
)
def test_suggests_the_nearest_backend(typed, meant):
    with pytest.raises(tenon.Error) as raised:
        tenon.load(tiny_models.SAMPLE, backends=[typed])
    assert str(raised.value).partition(". Did you mean ")[2] == (f'"{meant}"?' if meant else "")


@pytest.mark.parametrize("typed", ["serving_imgae:0", "image"])
def test_suggests_the_nearest_input(typed):
    ports = {"mask": [1], "serving_image:0": [1]}
    model = tiny_models.onnx_model([helper.make_node("Add", list(ports), ["y"])], ports, {"y": [1]})
    x = np.ones(1, np.float32)
    with pytest.raises(tenon.Error, match='Did you mean "serving_image:0"'):
        tenon.load(model).run({"mask": x, typed: x})
    with pytest.raises(tenon.Error, match='Did you mean "serving_image:0"'):
        tenon.load(model, input_strides={typed: (4,)})
