import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import simplexnet as sn
from simplexnet.nets.export.runtime import onnx_function, read_metadata

# Runs each file in its own runtime, with simplexnet made impossible to import.
STRANGER = """
import sys
sys.modules["simplexnet"] = None
import numpy as np, onnxruntime, torch
x = np.load("x.npy")
session = onnxruntime.InferenceSession("net.onnx")
script, program = torch.jit.load("net.pt"), torch.export.load("net.pt2").module()
for name, run in {
    "onnx": lambda x: session.run(None, {"x": x})[0],
    "pt": lambda x: script(torch.tensor(x)).numpy(),
    "pt2": lambda x: program(torch.tensor(x)).numpy(),
}.items():
    np.save(name, np.vstack([run(x[:0]), run(x[:1]), run(x[1:4]), run(x[4:])]))
"""


def test_every_format_runs_alone_and_equals_the_map(tmp_path):
    K = sn.torus()
    K = K.with_points(K.points * 1e-9)  # An exporter that rounds or drops small constants fails here.
    f = sn.PLMap(K, np.sin(3e9 * K.points), "nan", error=(0.25, "proven"), notes={"formula": "sin(3e9*x)"})
    net = sn.compile(f)
    on = np.vstack([net.sample_points(2000), K.points, K.points[K.simplices(1)].mean(axis=1)])
    x = np.vstack([on, on + np.random.default_rng(0).normal(0, 1e5 * f.tolerance, on.shape)])
    x[1:4] = [[np.nan, 0, 0], [0, np.inf, 0], [0, 0, 0]]
    np.save(tmp_path / "x.npy", x)
    for suffix in ("onnx", "pt", "pt2"):
        sn.export(net, tmp_path / f"net.{suffix}")
    assert {file.name for file in tmp_path.iterdir()} == {"x.npy", "net.onnx", "net.pt", "net.pt2"}
    subprocess.run([sys.executable, "-W", "ignore", "-c", STRANGER], cwd=tmp_path, check=True)
    for suffix in ("onnx", "pt", "pt2"):
        np.testing.assert_allclose(np.load(tmp_path / f"{suffix}.npy"), f(x), atol=1e-11, rtol=0)
        facts = read_metadata(tmp_path / f"net.{suffix}")
        assert (facts["error"], facts["error_kind"], facts["formula"]) == (0.25, "proven", "sin(3e9*x)")
        assert str(Path(sn.__file__).parent).encode() not in (tmp_path / f"net.{suffix}").read_bytes()
    assert "cpu" not in torch.jit.load(tmp_path / "net.pt").code  # It would not run on a GPU.
    model = onnx.load(tmp_path / "net.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""}
    assert not {node.op_type for node in model.graph.node} & {
        "Loop",
        "Scan",
        "If",
        "NonZero",
        "ScatterElements",
        "ScatterND",
    }


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_onnx_extends_within_its_reach(tmp_path, dim):
    K = sn.box([0] * dim, [1] * dim, 6)
    f = sn.PLMap(K, K.points**2, "extend")
    sn.export(sn.compile(f, reach=0.3), tmp_path / "net.onnx")
    x = np.random.default_rng(0).uniform(-0.5, 1.5, (3000, dim))
    expected = np.where(np.linalg.norm(x - x.clip(0, 1), axis=1, keepdims=True) <= 0.3, f(x), np.nan)
    np.testing.assert_allclose(onnx_function(tmp_path / "net.onnx")(x), expected, atol=1e-12, rtol=0)
    assert read_metadata(tmp_path / "net.onnx")["reach"] == 0.3


@pytest.mark.parametrize(("K", "outside"), [(sn.box([0, 0], [1, 1], 3), "nan"), (sn.torus(), "extend")])
def test_one_file_plays_every_frame(tmp_path, K, outside):
    net, rng = sn.compile(sn.PLMap(K, K.points, outside), values_input=True), np.random.default_rng(0)
    sn.export(net, tmp_path / "net.onnx")
    run, x = onnx_function(tmp_path / "net.onnx"), net.sample_points(50) + rng.normal(0, 0.03, (50, K.ambient_dim))
    for frame in rng.random((3, *K.points.shape)):
        np.testing.assert_allclose(run(x, frame), sn.PLMap(K, frame, outside)(x), atol=1e-13, rtol=0)


def test_torchscript_leaves_the_graph_unfused(tmp_path):
    K = sn.box([0, 0], [1, 1], 5)
    sn.export(sn.PLMap(K, K.points), tmp_path / "net.pt")
    # The fuser that a GPU has by default, turned on for the CPU.
    program = """
import torch
torch._C._jit_override_can_fuse_on_cpu(True)
torch._C._jit_set_te_must_use_llvm_cpu(False)
for run, fused in ((torch.jit.trace(lambda x: 2 * x + 1, torch.ones(1)), True), (torch.jit.load("net.pt"), False)):
    for _ in range(3):
        run(torch.full((5, 2), 0.3, dtype=torch.float64))
    assert ("TensorExprGroup" in str(torch.jit.last_executed_optimized_graph())) == fused
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], cwd=tmp_path, check=True)


class ReadsFirstRow(torch.nn.Module):
    def forward(self, x):
        return x + 0 * x[0]


def test_an_onnx_graph_never_meets_an_empty_batch(tmp_path):
    sn.export(ReadsFirstRow(), tmp_path / "net.onnx", example=torch.rand(4, 2))
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    for count in (0, 1, 3):
        np.testing.assert_array_equal(onnx_function(tmp_path / "net.onnx")(x[:count]), x[:count], strict=True)


class Misleading(torch.nn.Module):
    def forward(self, x):
        return x + torch.jit.is_tracing()


def test_a_file_that_disagrees_is_not_written(tmp_path):
    (tmp_path / "net.pt").write_text("old")
    module = Misleading()
    with pytest.raises(sn.FileError, match="failed its check"):
        sn.export(module, tmp_path / "net.pt", example=torch.rand(4, 2))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"] and module.training


class Fanning(torch.nn.Module):
    """Sizes that depend on the data, and could grow past an int64."""

    def forward(self, x):
        kept = (torch.ones(4) + 0 * x.sum()).nonzero()[:, 0]
        for _ in range(9):
            kept = (kept[:, None] + torch.arange(256) * 4 < 4).nonzero()[:, 0]
        return x + kept.sum()


def test_a_deep_search_in_a_module_of_ones_own(tmp_path):
    sn.export(Fanning(), tmp_path / "net.onnx", example=torch.ones(3, 2))
    assert onnx_function(tmp_path / "net.onnx")(np.zeros((1, 2), np.float32)).tolist() == [[6, 6]]
