"""The one exporter: any network or fitted model to a file, which is run before it is kept."""

import copy
import importlib
import json
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from simplexnet._base.errors import FileError, InputError
from simplexnet._base.files import PathLike, replacing
from simplexnet.geometry.locate.index import Index
from simplexnet.maps.base import Map
from simplexnet.nets.compile import compile
from simplexnet.nets.export.runtime import SUFFIXES
from simplexnet.nets.network import MapNetwork

_WRITERS = {".onnx": "onnx", ".pt": "torchscript", ".pt2": "program"}
_ONE_AT_A_TIME = threading.RLock()  # torch's exporters and the filters of warnings belong to the whole process.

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
    for part in module.modules():  # Numba cannot compile inside a trace, where torch has replaced some builtins.
        if isinstance(part, MapNetwork):
            part._planned()
    write = importlib.import_module(f"{__package__}.{_WRITERS[suffix]}").write
    with replacing(path) as draft, torch.no_grad(), _ONE_AT_A_TIME, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The exporters warn of their own deprecations; `_verify` is the check.
        expected = module(*inputs)
        run = write(module, inputs, json.dumps(metadata), draft)
        _verify(run, expected, inputs, metadata.get("rounding_error", 0), path)


def _module(network: Any) -> Any:
    """The network as a module on the CPU in evaluation mode. The caller's is left as it is."""
    if isinstance(network, Map):
        network = compile(network)
    module = network.to_module() if hasattr(network, "to_module") else network
    if not isinstance(module, nn.Module):
        raise InputError(f"export takes a network, a map or a fitted model, not {type(network).__name__}")
    maps = [value for part in module.modules() for value in vars(part).values() if isinstance(value, Map | Index)]
    shared = [*maps, *(buffer for buffer in module.buffers() if buffer.is_cpu)]
    return copy.deepcopy(module, {id(value): value for value in shared}).cpu().eval().requires_grad_(False)


def _verify(run: Runner, expected: Tensor, inputs: Inputs, rounding: float, path: PathLike) -> None:
    """Compare the file with the network on the example, and on batches of 0, 1 and 3."""
    allowed = 0.0
    if expected.is_floating_point():
        finite = expected.double().nan_to_num(torch.nan, torch.nan, torch.nan)
        finite = torch.where(finite.isnan(), finite.nanmean(dim=0), finite).nan_to_num()
        extent = float((finite.amax(dim=0) - finite.amin(dim=0)).norm())
        share = 1e-9 if expected.dtype == torch.float64 and inputs[0].dtype == torch.float64 else 1e-4
        allowed = share * extent + 64 * torch.finfo(expected.dtype).eps * float(finite.abs().max()) + 4 * rounding
    for count in (len(expected), 0, 1, 3):
        try:
            got = run(inputs[0][:count], *inputs[1:])
            torch.testing.assert_close(got, expected[:count], atol=allowed, rtol=0, equal_nan=True)
        except Exception as error:  # Each runtime has errors of its own.
            raise FileError(f"{path} was not written, since it failed its check on {count} rows: {error}") from error
