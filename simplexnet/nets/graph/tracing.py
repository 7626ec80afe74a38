"""Whether a network must keep to plain torch operators, as it must while a graph is recorded."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

import torch

_plain = ContextVar("plain", default=False)
_folding = ContextVar("folding", default=False)


def tracing() -> bool:
    """True under `torch.jit.trace`, `torch.export`, `torch.compile` and `plain_operators`."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing() or torch.compiler.is_exporting() or _plain.get()


def folding() -> bool:
    """Whether the graph is for a runtime that computes whatever depends on constants alone, once, as it loads."""
    return not torch.compiler.is_compiling() and _folding.get()


@contextlib.contextmanager
def plain_operators(fold: bool = False) -> Iterator[None]:
    """Run networks as their exported files do."""
    tokens = _plain.set(True), _folding.set(fold)
    try:
        yield
    finally:
        _plain.reset(tokens[0])
        _folding.reset(tokens[1])


def transformed(*tensors: torch.Tensor) -> bool:
    """Whether some of these are under `torch.func` or forward-mode differentiation, which a kernel cannot follow."""
    unpack = torch.autograd.forward_ad.unpack_dual
    return any(torch.func.debug_unwrap(t, recurse=False) is not t or unpack(t).tangent is not None for t in tensors)


def differentiated(*tensors: torch.Tensor) -> bool:
    """Whether a derivative of any kind may be taken with respect to some of these."""
    return transformed(*tensors) or (torch.is_grad_enabled() and any(t.requires_grad for t in tensors))
