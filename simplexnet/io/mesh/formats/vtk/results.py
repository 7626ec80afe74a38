"""The formats that PyVista reads: VTK's grids, VTKHDF, EnSight, Exodus, CGNS and CalculiX's results."""

import contextlib
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simplexnet._base.checks import optional_module
from simplexnet._base.errors import InputError
from simplexnet._base.files import reading
from simplexnet.io.mesh.formats.vtk.objects import EXTRA, from_data, from_data_set, leaves
from simplexnet.io.mesh.pieces import merged, named
from simplexnet.io.mesh.raw import RawMesh, Steps

_EXODUS = (".e", ".exo", ".ex2", ".exii", ".g", ".gen")
_EXODUS_BLOCKS = ("Element Blocks", "Side Sets", "Node Sets")


def steps(path: Path) -> Steps:
    """The steps that the format's own reader finds, with the points where they are stored, undisplaced."""
    (reader, times), suffix = opened(path), path.suffix.lower()

    def read(step: int) -> RawMesh:
        if suffix == ".frd":
            with _raising_complaints():
                if len(times):
                    reader.set_active_time_point(step)
                return from_data(reader.read())
        skipped = update(reader, times, step)
        data = reader.reader.GetOutputDataObject(0)
        return (_from_exodus if suffix in _EXODUS else from_data)(data).without(*skipped)

    return Steps(times, read)


def opened(path: Path) -> tuple[Any, Sequence[float]]:
    """PyVista's reader, which has read only what the file says of itself, and the times of its steps."""
    pyvista, suffix, name = optional_module("pyvista", EXTRA), path.suffix.lower(), str(reading(path).absolute())
    with path.open("rb"), _raising_complaints():
        if suffix == ".frd":
            reader = optional_module("pyvista_frd", EXTRA).FRDReader(name)
        else:
            reader = _exodus_reader(name) if suffix in _EXODUS else pyvista.get_reader(name, force_ext=suffix)
            reader.reader.UpdateInformation()
        if suffix == ".cgns":  # VTK reads only the first base unless it is told to, and no boundaries.
            reader.reader.EnableAllBases()
            reader.reader.EnableAllFamilies()
            reader.reader.SetLoadBndPatch(True)
        return reader, reader.time_values if suffix == ".frd" else _times(reader.reader)


def update(reader: Any, times: Sequence[float], step: int) -> list[str]:
    """Have one of VTK's readers read a step. Returns what it warns that it leaves out."""
    with _raising_complaints() as skipped:
        if reader.reader.IsA("vtkExodusIIReader"):
            reader.reader.SetTimeStep(step)
            reader.reader.Update()
        elif len(times):
            reader.reader.UpdateTimeStep(times[step])
        else:
            reader.reader.Update()
    return skipped


def _times(reader: Any) -> tuple[float, ...]:
    return reader.GetOutputInformation(0).Get(reader.GetExecutive().TIME_STEPS()) or ()


@contextlib.contextmanager
def _raising_complaints() -> Iterator[list[str]]:
    """VTK logs an error and carries on with what it has, and the reader of .frd warns of elements that it skips.

    Both become refusals. Yields a list that gets VTK's warnings, which are of what it leaves out.
    """
    pyvista = optional_module("pyvista", EXTRA)
    with pyvista.vtk_verbosity("off"), pyvista.VtkErrorCatcher(send_to_logging=False) as log, warnings.catch_warnings():
        warnings.simplefilter("error", pyvista.InvalidMeshWarning)
        try:
            yield (skipped := [])
        except pyvista.InvalidMeshWarning as warning:
            raise InputError(str(warning)) from warning
    errors, others = (
        [" ".join(e.alert.split())[:300] for e in events] for events in (log.error_events, log.warning_events)
    )
    if errors:
        raise InputError(f"VTK's reader says: {errors[0]}")
    skipped += [f"what VTK's reader warns of ({text})" for text in dict.fromkeys(others)][:8]


def _exodus_reader(name: str) -> Any:
    reader = optional_module("pyvista", EXTRA).ExodusIIReader(name)
    exodus = reader.reader
    exodus.ApplyDisplacementsOff()
    exodus.SetSqueezePoints(False)  # Every block then has all the nodes, as the file numbers them.
    for kind in exodus.ELEM_BLOCK, exodus.SIDE_SET, exodus.NODE_SET:
        for i in range(exodus.GetNumberOfObjects(kind)):
            exodus.SetObjectStatus(kind, i, 1)
    for kind in exodus.NODAL, exodus.ELEM_BLOCK, exodus.GLOBAL:
        exodus.SetAllArrayStatus(kind, 1)
    return reader


def _from_exodus(tree: Any) -> RawMesh:
    """Element blocks, side sets and node sets on one list of nodes, each of them a group."""
    pieces: list[RawMesh] = []
    for data, (section, *_, name) in leaves(tree):
        if section in _EXODUS_BLOCKS and data.n_cells:
            piece = from_data_set(data, pieces[0].points if pieces else None)
            number = int(np.ravel(piece.cell_data.pop("ObjectId", [0]))[0]) or None
            name = f"{section[:-1].lower().replace(' ', '_')}_{number or 0}" if name.startswith("Unnamed ") else name
            pieces.append(named(piece, name, number))
    return merged(pieces, shared_points=True)
