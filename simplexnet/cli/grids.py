"""The options of the commands that read a grid or take a box."""

from typing import Annotated

import typer

from simplexnet._base.errors import InputError

Box = Annotated[str | None, typer.Option(help="What a .npy table spans: a range an axis, as in 0:1,-2:2.")]
Vectors = Annotated[
    str | None, typer.Option(help="A NIfTI file's vectors, if not as its intent code says: lps, ras or none.")
]


def corners(box: str | None) -> list[list[float]] | None:
    """The lower and the upper corner that --box gives."""
    if box is None:
        return None
    try:
        ranges = [(float(low), float(high)) for low, high in (part.split(":") for part in box.split(","))]
    except ValueError:
        raise InputError(f"--box takes one range an axis, such as 0:1,-2:2, not {box!r}") from None
    return [list(corner) for corner in zip(*ranges, strict=True)]
