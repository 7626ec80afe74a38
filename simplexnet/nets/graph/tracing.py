"""Whether a network must keep to plain torch operators, as it must while a graph is recorded."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

import torch

_plain = ContextVar("plain", default=False)


def tracing() -> bool:
    """True under `torch.jit.trace`, `torch.export`, the ONNX exporter, `torch.compile` and `plain_operators`."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing() or torch.compiler.is_exporting() or _plain.get()


@contextlib.contextmanager
def plain_operators() -> Iterator[None]:
    """Run networks as their exported files do, without recording them."""
    token = _plain.set(True)
    try:
        yield
    finally:
        _plain.reset(token)
