"""Load mesh files, at one time step or as a series, and save them."""

import functools
import numbers
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from simplexnet._base.errors import FileError, InputError
from simplexnet._base.files import Origin, PathLike, editing, is_archive, job, reading
from simplexnet.io.mesh.assemble import assemble
from simplexnet.io.mesh.disassemble import as_elements
from simplexnet.io.mesh.formats.registry import explaining, format_of
from simplexnet.io.mesh.losses import Extent
from simplexnet.io.mesh.raw import RawMesh, Steps, counted
from simplexnet.io.mesh.writing import write_mesh
from simplexnet.io.stored import load_stored, write_archive
from simplexnet.topology.complex import Complex
from simplexnet.topology.series import Series


def load(path: PathLike, dim: int | None = None, *, step: int = -1) -> Complex:
    """Read a mesh file as a simplicial complex.

    Vertices keep their number and order; only STL, glTF and the pieces of a partitioned mesh are welded. Polygons
    and solids are split, and higher-order cells use their corners. Repeated cells count once, boundary elements do
    not become cells, and a file with no cells is a point cloud: a complex of dimension 0.

    Parameters
    ----------
    path
        The suffix gives the format: .obj, .off, .ply, .stl, .glb, .gltf, .msh, .mesh, .vtk, .vtu, .vtp, .pvd,
        .xdmf, .node, .inp, .bdf, .exo, .frd, .npz, or another of those that the page on mesh files lists.
    dim
        The number of coordinates to keep. By default a third that is zero everywhere is dropped.
    step
        The time step, counted from 0, or from the end if it is negative.

    Returns
    -------
    Complex
        With the file's point and cell data, its `groups`, and in `source` its own elements.

    Raises
    ------
    FileError
        If the file is missing, damaged or not what its suffix says.
    """
    return MeshFile(path).load(step, dim)


def load_series(
    paths: PathLike | Iterable[PathLike], dim: int | None = None, *, times: ArrayLike | None = None
) -> Series:
    """The time steps of a file, or of a list of files. Each is read when it is asked for.

    Parameters
    ----------
    paths
        Files that state their times are put in the order of those. Others are at times 0, 1, ..., in the order of the
        numbers in their names if they differ only in those, and otherwise as given.
    dim
        As for `load`.
    times
        One for each step, in place of those that the files state.
    """
    names = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    names = by_number(names) if times is None else names
    if not names:
        raise InputError("a series needs at least one file")
    opened = functools.lru_cache(1)(lambda number: MeshFile(absolute[number]))
    absolute = [Path(name).absolute() for name in names]
    if missing := [name for name in names if not Path(name).is_file()]:
        raise FileError(f"cannot read {missing[0]}: there is no such file")
    # Files are opened ahead only for their times, so a first file with none spares the rest.
    timed = len(opened(0).times) > (times is not None)
    stated = [opened(number).times if timed else () for number in range(len(names))]
    steps = [(number, step) for number, own in enumerate(stated) for step in range(len(own) or 1)]
    known = np.concatenate(stated)
    if times is None and (len(known) < len(steps) or (len(names) > 1 and len(set(known)) == 1)):
        times = np.arange(len(steps))
    elif times is None:
        order = np.argsort(known, kind="stable") if len(names) > 1 else np.arange(len(steps))
        times, steps = known[order], [steps[i] for i in order]
    if np.shape(times) != (len(steps),):
        raise InputError(f"times must have one number a step ({len(steps)}), not shape {np.shape(times)}")
    return Series(times, lambda i: opened(steps[i][0]).load(steps[i][1] if timed else -1, dim))


def by_number(paths: Sequence[PathLike]) -> list[PathLike]:
    """Names that differ only in their numbers, in the order of those. Sorted as text, step_10 comes before step_2."""
    number = r"\d+(?:\.\d+)?"
    if len({re.sub(number, "0", str(path)) for path in paths}) > 1:
        return list(paths)
    return sorted(paths, key=lambda path: [float(found) for found in re.findall(number, str(path))])


class MeshFile:
    """A mesh file that has been opened, and whose steps can be read in any order.

    Attributes
    ----------
    times
        Those of its steps; none if it has one step and gives it no time.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = path
        with explaining("read", path), job() as files:
            if reading(path).stat().st_size == 0 or not Path(path).is_file():
                raise InputError("it is empty" if Path(path).is_file() else "it is not a file")
            self._steps: Steps | None = None if is_archive(path) else format_of(path).open(Path(path))
        self.times = tuple(map(float, self._steps.times)) if self._steps else ()
        self._files = dict.fromkeys(files)
        self._origin = Origin(tuple(files))

    def read(self, step: int = -1) -> RawMesh:
        """The file's own vertices and elements."""
        step = self._checked(step)
        with explaining("read", self.path), job() as files:
            mesh = (self._steps or format_of(self.path).open(Path(self.path))).read(step)
        more = tuple(file for file in files if file not in self._files)
        others = counted(max(len(self.times) - 1, 0), "other time step(s)")
        return mesh.without(*others)._replace(files=self._origin.files + more)

    def load(self, step: int = -1, dim: int | None = None) -> Complex:
        """The complex of a step."""
        if self._steps is None:
            self._checked(step)
            K = load_stored(self.path, ["Complex"])
            if dim is not None and dim != K.ambient_dim:
                raise FileError(
                    f"{self.path} holds a complex with {K.ambient_dim} coordinates, which dim cannot change"
                )
            return K
        mesh = self.read(step)
        with explaining("read", self.path):
            return assemble(mesh, dim, format_of(self.path).welded)

    def origin_of(self, K: Complex) -> Origin:
        """The files that one of its complexes was read from, and what else they have."""
        return K.origin or self._origin

    def _checked(self, step: int) -> int:
        count = len(self.times) or 1
        if not isinstance(step, numbers.Integral) or not -count <= step < count:
            steps = f"its steps are 0 to {count - 1}" if count > 1 else "it has only step 0"
            raise FileError(f"{self.path} has no time step {step!r}: {steps}")
        return int(step) % count


def read_mesh(path: PathLike, step: int = -1) -> RawMesh:
    """A file's own vertices and elements."""
    return MeshFile(path).read(step)


def save_mesh(K: Complex, path: PathLike, lossy: bool = False, origin: Origin | None = None) -> list[str]:
    """Write a complex in the format that the suffix of `path` names, with its own elements if it can hold them.

    The file is refused if it lacks a cell, a digit, a field or a curved element.

    Parameters
    ----------
    lossy
        Accept a file that lacks digits, fields or curved elements, and write STL as binary.
    origin
        The files that `K` was made from, if not its own `origin`. They are replaced only if nothing is lost.

    Returns
    -------
    list of str
        In words, what the file lacks.
    """
    origin = origin or K.origin
    if is_archive(path):
        with editing(origin, path):
            write_archive(K, path)
        return []
    with explaining("write", path):
        format = format_of(path)
        mesh, losses = as_elements(K, format.holds, boundaries=format.boundaries)
    groups = {
        name: Extent(
            g.vertices.astype(np.int64).tobytes(),
            tuple(sorted([*(block.shape[1] - 1 for block in g.lower), *[K.dim] * bool(len(g.cells))])),
            g.number,
        )
        for name, g in K.groups.items()
    }
    return write_mesh(mesh, path, lossy, origin, losses, groups)
