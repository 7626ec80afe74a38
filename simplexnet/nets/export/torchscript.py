"""Write a .pt file, through the TorchScript tracer. torch is retiring that, and nothing else here depends on it."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from simplexnet._base.errors import FileError
from simplexnet.nets.export.runtime import METADATA
from simplexnet.nets.graph.tracing import plain_operators
from simplexnet.nets.network import MapNetwork


def write(module: nn.Module, inputs: tuple[Tensor, ...], metadata: str, path: Path) -> Callable[..., Tensor]:
    """Write the file, and return what loading it gives."""
    try:
        from torch.jit._serialization import load, save  # From torch 2.16 these three have no public name.
        from torch.jit._trace import trace

        inline = torch._C._jit_pass_inline
    except (ImportError, AttributeError) as error:
        raise FileError(
            f"cannot write {path.name}: torch {torch.__version__} no longer has TorchScript. Write .pt2 or .onnx, or "
            "install torch 2.16 or earlier"
        ) from error
    whole = path.with_suffix(".traced")
    with plain_operators():
        module(*inputs)
        for network in module.modules():  # As buffers, the tensors of a graph move with the loaded module.
            for number, tensor in enumerate(network.graph_tensors() if isinstance(network, MapNetwork) else ()):
                network.register_buffer(f"table{number}", tensor)
        traced = trace(module, inputs, check_trace=False)
    inline(traced.graph)
    _follow_input_device(traced.graph)
    _prevent_fusion(traced.graph)
    save(traced, whole, {METADATA: metadata})
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(path, "w") as target:
        for entry in source.infolist():
            if not entry.filename.endswith(".debug_pkl"):  # They hold paths of this machine.
                target.writestr(entry, source.read(entry))
    whole.unlink()
    return load(path)


def _follow_input_device(graph: Any) -> None:
    """A trace makes each new tensor on the CPU. Make them where the input is, so that the file runs on a GPU."""
    _, x, *_ = graph.inputs()
    device = graph.prependNode(graph.create("prim::device", [x])).output().setType(torch._C.DeviceObjType.get())
    for node in graph.findAllNodes("prim::Constant"):
        if node.output().type() == device.type():
            node.output().replaceAllUsesWith(device)


def _prevent_fusion(graph: Any) -> None:
    """On a GPU, TorchScript fuses operators for the sizes of its first run, and fails where one of those was zero.

    It never fuses across a side effect, and reading the clock is a harmless one.
    """
    for node in [node for node in graph.nodes() if node.kind().startswith("aten::")]:
        graph.create("prim::TimePoint").insertAfter(node).output().setType(torch._C.IntType.get())
