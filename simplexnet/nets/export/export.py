"""The one exporter: any network or fitted model to ONNX, TorchScript or torch.export."""

import copy
import json
import warnings
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from simplexnet._base.errors import FileError, InputError, LimitError
from simplexnet._base.files import PathLike, replacing
from simplexnet.maps.base import Map
from simplexnet.nets.compile import compile
from simplexnet.nets.export.runtime import METADATA, SUFFIXES, onnx_function
from simplexnet.nets.graph.tracing import plain_operators
from simplexnet.nets.network import MapNetwork

OPSET = 18
MAX_ONNX_BYTES = 2**31 - 2**24  # one protobuf message, less room for the graph

Inputs = tuple[Tensor, ...]
Runner = Callable[..., Tensor]


def export(network: Any, path: PathLike, example: Tensor | Inputs | None = None) -> None:
    """Write a network as one file that runs without simplexnet, with a dynamic batch.

    The file is run in its own runtime, and takes the name `path` only if it agrees with the network.

    Parameters
    ----------
    network
        A compiled map, an HNN or a fitted estimator. A map is compiled in the routed form.
    path
        Ends in .onnx, .pt (TorchScript) or .pt2 (torch.export).
    example
        A batch of inputs, for a module of your own that holds one of these.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise FileError(f"cannot write {path}: a network's file ends in {', '.join(SUFFIXES)}")
    module = _module(network)
    if example is None and not hasattr(module, "example_inputs"):
        raise InputError(f"to export a {type(module).__name__}, give example=, a batch of its inputs")
    given = module.example_inputs() if example is None else example
    first, *others = (tensor.detach().cpu() for tensor in ([given] if isinstance(given, Tensor) else given))
    inputs = (first if len(first) > 1 else torch.cat([first, first]), *others)  # A batch of 1 would be fixed.
    metadata = module.metadata() if hasattr(module, "metadata") else {}
    with replacing(path) as draft, torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The exporters warn of their own deprecations; `_verify` is the check.
        expected = module(*inputs)
        writers: dict[str, Callable[..., Runner]]
        writers = {".onnx": partial(_write_onnx, expected.shape), ".pt": _write_torchscript, ".pt2": _write_program}
        with plain_operators():
            run = writers[suffix](module, inputs, json.dumps(metadata), draft)
        _verify(run, expected, inputs, metadata.get("rounding_error", 0), path)


def _module(network: Any) -> Any:
    """The network as a module on the CPU in evaluation mode. The caller's is left as it is."""
    if isinstance(network, Map):
        network = compile(network)  # type: ignore[arg-type]
    module = network.to_module() if hasattr(network, "to_module") else network
    if not isinstance(module, nn.Module):
        raise InputError(f"export takes a network, a map or a fitted model, not {type(network).__name__}")
    maps = [value for part in module.modules() for value in vars(part).values() if isinstance(value, Map)]
    shared = [*maps, *(buffer for buffer in module.buffers() if buffer.is_cpu)]
    return copy.deepcopy(module, {id(value): value for value in shared}).cpu().eval().requires_grad_(False)


def _write_program(module: nn.Module, inputs: Inputs, metadata: str, path: Path) -> Runner:
    shapes = torch.export.ShapesCollection()
    shapes[inputs[0]] = {0: torch.export.Dim.DYNAMIC}
    program = torch.export.export(module, inputs, dynamic_shapes=shapes.dynamic_shapes(module, inputs), strict=False)
    program.example_inputs = None  # They may be rows of the user's data.
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It holds paths of this machine.
    with path.open("wb") as file:
        torch.export.save(program, file, extra_files={METADATA: metadata})
    with path.open("rb") as file:
        return torch.export.load(file).module()


def _write_torchscript(module: nn.Module, inputs: Inputs, metadata: str, path: Path) -> Runner:
    from torch.jit._serialization import load, save  # In torch 2.16 these three have no public name.
    from torch.jit._trace import trace

    whole = path.with_suffix(".traced")
    traced = trace(module, inputs, check_trace=False)
    torch._C._jit_pass_inline(traced.graph)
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


def _write_onnx(shape: torch.Size, module: nn.Module, inputs: Inputs, metadata: str, path: Path) -> Runner:
    import onnx

    size = sum(tensor.nbytes for tensor in (*module.buffers(), *module.parameters()))
    if size > MAX_ONNX_BYTES:
        raise LimitError(f"this network takes {size / 1e9:.1f} GB, and an .onnx file holds 2 GB; write .pt or .pt2")
    names = ["x", "values"][: len(inputs)]
    names += [f"input{i}" for i in range(len(names), len(inputs))]
    # The tracing exporter keeps float64 constants whole, and takes a fraction of the default exporter's time.
    options: Any = {"dynamo": False, "opset_version": OPSET, "dynamic_axes": {"x": {0: "batch"}, "y": {0: "batch"}}}
    module = module if isinstance(module, MapNetwork) else _NeverEmpty(module).eval()
    torch.onnx.export(module, inputs, str(path), input_names=names, output_names=["y"], **options)
    model = onnx.load(path, format="protobuf")
    for axis, length in zip(model.graph.output[0].type.tensor_type.shape.dim[1:], shape[1:], strict=False):
        axis.dim_value = length
    for node in [node for node in model.graph.node if node.op_type == "Constant"]:  # Verifiers want initializers.
        model.graph.initializer.append(node.attribute[0].t)
        model.graph.initializer[-1].name = node.output[0]
        model.graph.node.remove(node)
    onnx.helper.set_model_props(model, {METADATA: metadata})
    onnx.save(model, path, format="protobuf")
    run = onnx_function(path)
    return lambda *tensors: torch.from_numpy(run(*(tensor.numpy() for tensor in tensors)))


class _NeverEmpty(nn.Module):
    """Runs an empty batch as one row of zeros. onnxruntime would crash in an LSTM, and before 1.32 in a MatMul."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, x: Tensor, *others: Tensor) -> Tensor:
        rows: Any = x.shape[0]  # A trace makes it a tensor.
        return self.module(torch.cat([x, x.new_zeros(1, *x.shape[1:])])[: rows.clamp(min=1)], *others)[:rows]


def _verify(run: Runner, expected: Tensor, inputs: Inputs, rounding: float, path: PathLike) -> None:
    """Compare the file with the network on the example, and on batches of 0, 1 and 3."""
    finite = expected[expected.isfinite().reshape(len(expected), -1).all(dim=1)].double()
    allowed = 0.0
    if expected.is_floating_point() and len(finite):
        extent = float((finite.amax(dim=0) - finite.amin(dim=0)).norm())
        share = 1e-9 if expected.dtype == torch.float64 and inputs[0].dtype == torch.float64 else 1e-4
        allowed = share * extent + 64 * torch.finfo(expected.dtype).eps * float(finite.abs().max()) + 4 * rounding
    for count in (len(expected), 0, 1, 3):
        try:
            got = run(inputs[0][:count], *inputs[1:])
            torch.testing.assert_close(got, expected[:count], atol=allowed, rtol=0, equal_nan=True)
        except Exception as error:  # Each runtime has errors of its own.
            raise FileError(f"{path} was not written, since it failed its check on {count} rows: {error}") from error
