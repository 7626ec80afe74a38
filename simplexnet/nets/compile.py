"""Turn a map into a torch module."""

from typing import Any

import torch

from simplexnet._base.checks import one_of, whole
from simplexnet._base.errors import InputError
from simplexnet.maps.base import Chain, Gradient, Map
from simplexnet.maps.elements import ElementMap
from simplexnet.maps.grids.grid import GridMap
from simplexnet.maps.plmap import PLMap
from simplexnet.maps.timed import TimeMap
from simplexnet.nets import float32
from simplexnet.nets.forms import FORMS
from simplexnet.nets.network import ChainNetwork, GradientNetwork, MapNetwork
from simplexnet.nets.relu.relu import ReluNetwork
from simplexnet.nets.routed.grid import GridNetwork
from simplexnet.nets.routed.routed import RoutedNetwork
from simplexnet.nets.routed.timed import TimeNetwork
from simplexnet.nets.two_layer.two_layer import TwoLayerNetwork

MAX_DENSE_CELLS = 1_000_000  # that a grid is split into for a dense form


def compile(
    f: Map,
    form: str = "routed",
    dtype: torch.dtype = torch.float64,
    trainable: bool = False,
    *,
    values_input: bool = False,
    reach: float | None = None,
    origin: bool = False,
    **limits: Any,
) -> MapNetwork:
    """The network that equals the map `f`, with no training.

    Parameters
    ----------
    f
        A map, or a chain of maps.
    form
        "routed" evaluates only the neurons near each point. "two-layer" is the paper's network, and "relu"
        has nothing but affine layers and ReLU; both evaluate every cell for every point. They are piecewise
        linear, so for an `ElementMap` or a `GridMap` they compute `f.linear()`, and carry its error.
    dtype
        torch.float64, or torch.float32 for a mesh that it can resolve.
    trainable
        Make the vertex values a parameter. `net.to_map()` gives the trained map.
    values_input
        Export with the vertex values as a second input, so that one file plays every frame of an animation.
    reach
        For a map with outside="nearest" or "extend": how far from the domain the network has values.
        By default a tenth of the domain's diagonal.
    origin
        Measure inputs and outputs from the origins in `net.metadata()`, so that float32 resolves a far mesh.
    limits
        The size limits of the two dense forms: `max_parameters`, `max_dense_weights`, and for a grid `max_cells`.
    """
    if not isinstance(f, Map):
        raise InputError(f"compile takes a map, not {type(f).__name__}")
    links = Chain([f]).maps
    if one_of(form, FORMS, "form") == "routed":
        if limits:
            raise InputError(f"the routed form has no option {', '.join(limits)}")
    elif trainable or values_input or reach is not None:
        raise InputError('trainable, values_input and reach need form="routed"')
    if reach is not None and all(link.outside in ("raise", "nan") for link in links):
        raise InputError('reach applies to a map with outside="nearest" or "extend"')
    if form == "relu" and any(link.outside in ("nearest", "extend") for link in links):
        raise InputError('the relu form equals a map only on its domain, so it has no "nearest" or "extend"')
    if values_input and len(links) > 1:
        raise InputError("a chain has no one set of vertex values to take as an input")
    max_cells = whole(limits.pop("max_cells", MAX_DENSE_CELLS), "max_cells")

    def network(link: Any) -> MapNetwork:
        if isinstance(link, Chain):
            networks = [network(each) for each in link.maps]
            return ChainNetwork(networks) if len(networks) > 1 else networks[0]
        if form != "routed" and isinstance(link, ElementMap):
            link = link.linear()
        if form != "routed" and isinstance(link, GridMap):
            link = link.linear(max_cells)
        if form != "routed" and not isinstance(link, PLMap):
            raise InputError(f"the {form} form is continuous and piecewise linear, and a {type(link).__name__} is not")
        if form != "routed":
            return (TwoLayerNetwork if form == "two-layer" else ReluNetwork)(link, dtype, **limits)
        if isinstance(link, Gradient):
            if values_input:
                raise InputError("a gradient takes no values as an input; compile the map itself")
            return GradientNetwork(network(link.of))
        if isinstance(link, ElementMap) and not (trainable or values_input):
            link = link.on_grid or link
        kind = GridNetwork if isinstance(link, GridMap) else TimeNetwork if isinstance(link, TimeMap) else RoutedNetwork
        return kind(link, dtype, trainable=trainable, values_input=values_input, reach=reach)

    return network(float32.centred(f) if origin else f)
