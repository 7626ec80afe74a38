"""Write an .onnx file: a map's network by recording its operators, and any other module through `torch.export`."""

import logging
import operator
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from simplexnet._base.errors import LimitError
from simplexnet.nets.export.program import exported_program
from simplexnet.nets.export.recorder import OPSET, record
from simplexnet.nets.export.runtime import METADATA, onnx_function
from simplexnet.nets.graph.tracing import plain_operators
from simplexnet.nets.network import MapNetwork

MAX_BYTES = 2**31 - 2**24  # one protobuf message, less room for the graph


def write(module: nn.Module, inputs: tuple[Tensor, ...], metadata: str, path: Path) -> Callable[..., Tensor]:
    """Write the file, and return it as a function that onnxruntime runs."""
    names = ["x", "values"][: len(inputs)]
    names += [f"input{i}" for i in range(len(names), len(inputs))]
    _check_size(sum(tensor.nbytes for tensor in (*module.buffers(), *module.parameters())))
    if isinstance(module, MapNetwork):
        with plain_operators(fold=True):
            model = record(module, dict(zip(names, inputs, strict=True)), _check_size)
    else:
        model = _translated(module, inputs, names)
    onnx.helper.set_model_props(model, {METADATA: metadata})
    onnx.save(model, path, format="protobuf")
    run = onnx_function(path)
    return lambda *tensors: torch.from_numpy(run(*(tensor.numpy() for tensor in tensors)))


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise LimitError(f"this network takes {size / 1e9:.1f} GB, and an .onnx file holds 2 GB; write .pt or .pt2")


def _translated(module: nn.Module, inputs: tuple[Tensor, ...], names: list[str]) -> onnx.ModelProto:
    program, log = exported_program(_Guarded(module), inputs), logging.getLogger("torch.onnx")
    level = log.level
    try:
        log.setLevel(logging.ERROR)  # It names each library of operators that is not installed.
        # The optimiser would drop the addition of a small float64 constant.
        options: Any = {"optimize": False, "verbose": False, "opset_version": OPSET}
        options["custom_translation_table"] = {operator.le: _size_at_most}
        translation: Any = torch.onnx.export(program, input_names=names, output_names=["y"], **options)
    finally:
        log.setLevel(level)
    model = translation.model_proto
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.value_info):
        part.ClearField("metadata_props")  # They hold paths of this machine.
    model.graph.ClearField("value_info")
    for port in (model.graph.input[0], model.graph.output[0]):
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
    return model


def _size_at_most(size: Any, bound: Any) -> Any:
    """A test of sizes. torch's own bound on those of a deep search can be too large for an int64."""
    from onnxscript import opset18

    return opset18.LessOrEqual(size, min(bound, 2**63 - 1) if isinstance(bound, int) else bound)


class _Guarded(nn.Module):
    """A module, kept from two faults of the translation and the runtime.

    An empty batch gets one more row, as every batch does, since onnxruntime would crash on it in an LSTM. Python
    floats become tensors, since the translation would round them to float32.
    """

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, x: Tensor, *others: Tensor) -> Tensor:
        with _WholeFloats():
            return self.module(torch.cat([x, x.new_zeros(1, *x.shape[1:])]), *others)[:-1]


class _WholeFloats(TorchFunctionMode):
    NAMES = re.compile(r"_*(r?(add|sub|mul|div|truediv|pow)|[gl][te]|eq|ne|where|clamp)_*")

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        doubles = any(isinstance(arg, Tensor) and arg.dtype == torch.float64 for arg in args)
        floats = any(isinstance(value, float) for value in (*args, *kwargs.values()))
        if not (doubles and floats and self.NAMES.fullmatch(function.__name__)) or "alpha" in kwargs:
            return function(*args, **kwargs)

        def whole(value: Any) -> Any:
            return torch.tensor(value, dtype=torch.float64) if isinstance(value, int | float) else value

        return function(*map(whole, args), **{name: whole(value) for name, value in kwargs.items()})
