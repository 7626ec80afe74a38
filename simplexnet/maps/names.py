"""What a map's outputs are called when they are written as columns or fields."""

from collections.abc import Container, Mapping
from typing import Any

from simplexnet._base.checks import Array


def position_name(taken: Container[str]) -> str:
    """The name for displaced positions, beside fields with the `taken` names."""
    return "displaced position" if "position" in taken else "position"


def written_names(facts: Mapping[str, Any]) -> dict[str, list[int]]:
    """The first column of each named output and the one after its last, from a map's or a network's description.

    The output of a displacement u is x + u, which under the name u would be taken for the displacement itself.
    """
    spans = facts.get("output_names", {})
    *_, last = facts.get("maps", {"1": facts}).values()
    moved = last.get("displacement")
    return {position_name(spans.keys() - {moved}) if name == moved else name: span for name, span in spans.items()}


def as_fields(values: Array, facts: Mapping[str, Any]) -> dict[str, Array]:
    """The (n, m) values of the map with this description, as fields. Unnamed outputs are the one field "values"."""
    spans = written_names(facts) or {"values": [0, values.shape[1]]}
    return {name: values[:, a] if b == a + 1 else values[:, a:b] for name, (a, b) in spans.items()}
