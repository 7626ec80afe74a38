"""Run a network once, and write each torch operator that it calls as ONNX nodes.

A map's network keeps to the few operators here, and never reads the size of its batch. Recording them takes a
hundredth of the time of `torch.export`, keeps float64 constants whole, and adds no node of its own.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

OPSET, IR_VERSION = 18, 8
_END = 2**62  # of any axis

_UNARY = {"neg": "Neg", "abs": "Abs", "sqrt": "Sqrt", "floor": "Floor", "relu": "Relu", "invert": "Not"}
_BINARY = {
    "add": "Add", "sub": "Sub", "mul": "Mul", "div": "Div", "truediv": "Div", "pow": "Pow", "and": "And", "or": "Or",
    "gt": "Greater", "ge": "GreaterOrEqual", "lt": "Less", "le": "LessOrEqual", "eq": "Equal",
    "minimum": "Min", "maximum": "Max", "matmul": "MatMul",
}  # fmt: skip
_REVERSED = {"rsub": "Sub", "rdiv": "Div", "rtruediv": "Div"}
_REDUCTIONS = {"sum": "ReduceSum", "amin": "ReduceMin", "amax": "ReduceMax"}
_SAME_VALUES = ("contiguous", "detach", "to", "int", "long")


def record(module: nn.Module, inputs: dict[str, Tensor], check_size: Callable[[int], None]) -> onnx.ModelProto:
    """The module as a model with these inputs and the output "y". The first axis of "x" and "y" is the batch."""
    recorder = _Recorder(inputs)
    with recorder:
        y = module(*inputs.values())
    last = recorder.name(y)
    nodes: list[onnx.NodeProto] = []
    needed = {last}
    for node in reversed(recorder.nodes):
        if needed.intersection(node.output):
            nodes.insert(0, node)
            needed.update(node.input)
    for node in nodes:
        node.output[:] = ["y" if name == last else name for name in node.output]
    constants = {name: array for name, array in recorder.constants.items() if name in needed}
    check_size(sum(array.nbytes for array in constants.values()))
    ports = [
        helper.make_tensor_value_info(name, _type(t.dtype), ["batch" if name in "xy" else len(t), *t.shape[1:]])
        for name, t in (*inputs.items(), ("y", y))
    ]
    initializers = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "simplexnet", ports[:-1], ports[-1:], initializers)
    options: Any = {"producer_name": "simplexnet", "ir_version": IR_VERSION}
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], **options)


def _type(dtype: torch.dtype) -> int:
    return helper.np_dtype_to_tensor_dtype(torch.empty(0, dtype=dtype).numpy().dtype)


class _Recorder(TorchFunctionMode):
    """Each method `_name` writes the operator `name`. It takes the result, then the operator's own arguments."""

    def __init__(self, inputs: dict[str, Tensor]) -> None:
        super().__init__()
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}
        self.names = {id(tensor): (name, tensor) for name, tensor in inputs.items()}  # Keeping a tensor keeps its id.
        self.known: dict[Any, Any] = {}  # the nodes and small constants so far, so that none is written twice

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, kwargs = function(*args, **kwargs or {}), kwargs or {}
        results = result if isinstance(result, tuple) else (result,)
        name = function.__name__.strip("_")
        name = function.__self__.__name__ if name == "get" else name
        if not all(isinstance(each, Tensor) for each in results) or name == "tensor" or not results:
            return result
        if name in _SAME_VALUES:
            written: Any = self.name(args[0], result.dtype)
        elif name in _UNARY:
            written = self.node(_UNARY[name], self.name(args[0]))
        elif name in _BINARY or name in _REVERSED:
            names = [self.name(arg, torch.result_type(*args)) for arg in args]
            written = self.node(_BINARY[name], *names) if name in _BINARY else self.node(_REVERSED[name], *names[::-1])
        elif name in _REDUCTIONS:
            axis = kwargs["dim"] if kwargs else args[1]
            written = self.node(_REDUCTIONS[name], self.name(args[0]), self.integers(axis), keepdims=0)
        else:
            written = getattr(self, f"_{name}")(result, *args, **kwargs)
        for each, own in zip(results, written if isinstance(result, tuple) else [written], strict=True):
            self.names[id(each)] = own, each
        return result

    def name(self, value: Any, dtype: torch.dtype | None = None) -> str:
        """What the graph calls a tensor or a number, as `dtype`. A tensor that no operator made is a constant."""
        if not isinstance(value, Tensor):
            return self.constant(torch.tensor(value, dtype=dtype).numpy())
        if id(value) not in self.names:
            self.names[id(value)] = self.constant(value.detach().numpy()), value
        name = self.names[id(value)][0]
        return name if dtype in (None, value.dtype) else self.node("Cast", name, to=_type(dtype))

    def constant(self, array: np.ndarray) -> str:
        key = (array.dtype.str, array.shape, array.tobytes()) if array.size < 64 else id(array)
        name = self.known.setdefault(key, f"c{len(self.constants)}")
        self.constants.setdefault(name, array)
        return name

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def node(self, operator: str, *inputs: str, outputs: int = 0, **attributes: Any) -> Any:
        """Add a node, and return the name of its output, or a list of so many."""
        if (key := (operator, inputs, repr(attributes))) not in self.known:
            self.known[key] = [f"t{len(self.nodes)}_{i}" for i in range(max(outputs, 1))]
            self.nodes.append(helper.make_node(operator, inputs, self.known[key], **attributes))
        return self.known[key] if outputs else self.known[key][0]

    def _T(self, result: Tensor, x: Tensor) -> str:
        return self._permute(result, x, *reversed(range(x.dim())))

    def _permute(self, _: Tensor, x: Tensor, *axes: int) -> str:
        return self.node("Transpose", self.name(x), perm=axes)

    def _reshape(self, _: Tensor, x: Tensor, *shape: int) -> str:
        return self.node("Reshape", self.name(x), self.integers(*shape))

    def _expand_as(self, _: Tensor, x: Tensor, other: Tensor) -> str:
        return self.node("Expand", self.name(x), self.node("Shape", self.name(other)))

    def _getitem(self, _: Tensor, x: Tensor, key: Any) -> str:
        name, axis, key = self.name(x), 0, key if isinstance(key, tuple) else (key,)
        for item in key:
            if item is Ellipsis:
                axis += x.dim() - sum(other is not None for other in key) + 1
                continue
            if item is None:
                name = self.node("Unsqueeze", name, self.integers(axis))
            elif not isinstance(item, slice):
                name = self.node("Gather", name, self.name(item), axis=axis)
            elif item != slice(None):
                ends = item.start or 0, _END if item.stop is None else item.stop, axis
                name = self.node("Slice", name, *map(self.integers, ends))
            axis += item.dim() if isinstance(item, Tensor) else not isinstance(item, int)
        return name

    def _unbind(self, results: tuple[Tensor, ...], x: Tensor, dim: int = 0) -> list[str]:
        parts = [self.name(x)]
        if len(results) > 1:
            parts = self.node("Split", *parts, self.integers(*[1] * len(results)), outputs=len(results), axis=dim)
        return [self.node("Squeeze", part, self.integers(dim)) for part in parts]

    def _cat(self, _: Tensor, tensors: list[Tensor], dim: int = 0) -> str:
        return self.node("Concat", *map(self.name, tensors), axis=dim)

    def _stack(self, _: Tensor, tensors: list[Tensor], dim: int = 0) -> str:
        parts = (self.node("Unsqueeze", self.name(tensor), self.integers(dim)) for tensor in tensors)
        return self.node("Concat", *parts, axis=dim)

    def _index_select(self, _: Tensor, x: Tensor, dim: int, index: Tensor) -> str:
        """onnxruntime's Gather copies a block at a time, which is slow for blocks of one number."""
        if x.dim() > 2 or dim not in (-1, x.dim() - 1):
            return self.node("Gather", self.name(x), self.name(index), axis=dim)
        places = self.name(index) if x.dim() == 1 else self.node("Expand", self.name(index), self.integers(len(x), 1))
        return self.node("GatherElements", self.name(x), places, axis=x.dim() - 1)

    def _gather(self, _: Tensor, x: Tensor, dim: int, index: Tensor) -> str:
        return self.node("GatherElements", self.name(x), self.name(index), axis=dim)

    def _scatter_reduce(self, _: Tensor, x: Tensor, dim: int, index: Tensor, new: Tensor, how: str = "none") -> str:
        reduction = {"amin": "min"}.get(how, how)
        return self.node("ScatterElements", *map(self.name, (x, index, new)), axis=dim, reduction=reduction)

    _scatter = _scatter_reduce

    def _scatter_add(self, result: Tensor, x: Tensor, dim: int, index: Tensor, new: Tensor) -> str:
        return self._scatter_reduce(result, x, dim, index, new, "add")

    def _nonzero(self, _: Tensor, x: Tensor) -> str:
        return self.node("Reshape", self.node("NonZero", self.name(x)), self.integers(-1, 1))

    def _argmin(self, _: Tensor, x: Tensor, dim: int) -> str:
        return self.node("ArgMin", self.name(x), axis=dim, keepdims=0)

    def _cumsum(self, result: Tensor, x: Tensor, dim: int, dtype: torch.dtype | None = None) -> str:
        return self.node("CumSum", self.name(x, result.dtype), self.name(dim))

    def _where(self, result: Tensor, condition: Tensor, a: Any, b: Any) -> str:
        return self.node("Where", self.name(condition), self.name(a, result.dtype), self.name(b, result.dtype))

    def _clamp(self, _: Tensor, x: Tensor, min: Any = None, max: Any = None) -> str:
        ends = ["" if end is None else self.name(end, x.dtype) for end in (min, max)]
        return self.node("Clip", self.name(x), *ends[: 1 if max is None else 2])

    _clip = _clamp

    def _full_like(self, result: Tensor, x: Tensor, value: float, dtype: torch.dtype | None = None) -> str:
        return self.node("Expand", self.name(value, result.dtype), self.node("Shape", self.name(x)))

    def _arange(self, result: Tensor, stop: int, **_: Any) -> str:
        return self.node("Range", *(self.name(end, result.dtype) for end in (0, stop, 1)))

    def _zeros_like(self, result: Tensor, x: Tensor, dtype: torch.dtype | None = None) -> str:
        return self._full_like(result, x, 0)

    def _ones_like(self, result: Tensor, x: Tensor, dtype: torch.dtype | None = None) -> str:
        return self._full_like(result, x, 1)

    def _linear(self, _: Tensor, x: Tensor, weight: Tensor, bias: Tensor) -> str:
        return self.node("Gemm", *map(self.name, (x, weight, bias)), transB=1)
