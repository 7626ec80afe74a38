"""The .onnx files in other runtimes than the one that checks them."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import torch

import simplexnet as sn
from simplexnet.nets.export.runtime import onnx_function
from tests.nets.samples import graded, wavy

sys.modules.setdefault("openvino_telemetry", None)  # OpenVINO would report its use over the network.


def openvino_function(path):
    openvino = pytest.importorskip("openvino")
    model = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda x: model(x)[0]


def tract_function(path):
    model = pytest.importorskip("tract").onnx().load(path).into_model().into_runnable()
    return lambda x: model.run([x])[0].to_numpy()


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32], ids=str)
@pytest.mark.parametrize("runtime", [openvino_function, tract_function])
@pytest.mark.parametrize(
    ("K", "form"),
    [(graded(3, 200), "routed"), (sn.torus(), "routed"), (graded(2, 50), "two-layer"), (graded(2, 30), "relu")],
    ids=["solid", "surface", "two-layer", "relu"],
)
def test_other_runtimes_give_the_map(K, form, runtime, dtype, tmp_path):
    if (form, runtime, dtype) == ("relu", tract_function, torch.float64):
        pytest.skip("tract has Gemm in float32 only")
    f = wavy(K)
    sn.export(sn.compile(f, form, dtype), tmp_path / "net.onnx")
    assert "If" not in {node.op_type for node in onnx.load(tmp_path / "net.onnx").graph.node}
    x = f.sample_points(500).astype(str(dtype).removeprefix("torch."))
    x[: 0 if form == "relu" else 20] += 9
    exact = runtime is tract_function and dtype == torch.float64  # OpenVINO computes every file in float32.
    np.testing.assert_allclose(runtime(tmp_path / "net.onnx")(x), f(x), atol=1e-11 if exact else 2e-4, rtol=0)


class Wrapper(torch.nn.Module):
    def __init__(self, net):
        super().__init__()
        self.net = net

    def forward(self, x):
        return (0.1 * self.net(x / 3.3) + 1e-9).clamp(max=0.07)


def test_exports_in_threads_and_a_module_of_one_s_own_keep_every_digit(tmp_path):
    net = sn.compile(wavy(sn.box([0, 0], [1, 1], 4)))
    modules, x = [net, Wrapper(net), net, Wrapper(net)], torch.rand(50, 2, dtype=torch.float64)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: sn.export(modules[i], tmp_path / f"{i}.onnx", x), range(4)))
    for i, module in enumerate(modules):
        np.testing.assert_allclose(onnx_function(tmp_path / f"{i}.onnx")(x.numpy()), module(x), atol=1e-15, rtol=0)
        assert b"site-packages" not in (tmp_path / f"{i}.onnx").read_bytes()


def test_a_torch_without_torchscript_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch.jit._trace", None)
    with pytest.raises(sn.FileError, match=r"no longer has TorchScript.*\.pt2"):
        sn.export(wavy(sn.box([0, 0], [1, 1])), tmp_path / "net.pt")
