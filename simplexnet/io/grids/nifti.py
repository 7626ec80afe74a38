"""NIfTI scans and displacement fields, through nibabel, in the format's own right-anterior-superior (RAS) axes."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from simplexnet._base.checks import Array, Floats, one_of, optional_module, within_limit
from simplexnet._base.errors import InputError
from simplexnet.io.grids.image import Image

VECTORS = ("lps", "ras", "none")
_LPS = np.array([-1.0, -1.0, 1.0])  # ITK's axes point left, posterior and superior.

# By intent code. ITK writes its own vectors unturned as VECTOR, and takes DISPVECT to be in the file's axes.
_INTENTS = {1007: "lps", 1006: "ras"}
_FSL = (2006, 2007, 2008, 2009, 2016, 2017)  # displacements in scaled voxels, and coefficients of splines
_OTHER_TOOLS = {"NREG_TRANS": "NiftyReg", "Mapping": "SPM"}  # by intent name. Their vectors may be positions.
_CHOICE = (
    "say what they are with --vectors (vectors=): lps or ras for displacements along those axes, "
    "or none for positions or other numbers to take as they are"
)


def read(path: Path, vectors: str | None, step: int | None, max_values: int) -> Image:
    """The image at its voxels' centres. A fourth axis is the time, unless `step` picks one volume."""
    nibabel = optional_module("nibabel", "nifti")
    file = nibabel.load(path, mmap=False)
    if not isinstance(file, nibabel.Nifti1Image):
        raise InputError(f"it is a {type(file).__name__}, which has no grid of voxels")
    header, (*space, times) = file.header, (*file.shape, 1, 1, 1)[:4]
    within_limit(math.prod(file.shape), max_values, "values", "max_values")
    dim, width = 3 if space[2] > 1 else 2, math.prod(file.shape[4:])
    if min(space[:2]) < 2:
        raise InputError(f"its {' x '.join(map(str, space))} voxels fill neither a volume nor an axial slice")
    vectors = _meaning(header, dim, times, width) if vectors is None else one_of(vectors, VECTORS, "vectors")
    if vectors is not None and width == 1:  # Some tools keep components where the time belongs.
        times, width = 1, times
    data = _numbers(file).reshape((*space[:dim], times, -1), order="F")
    affine, notes = _affine(header, dim, vectors == "lps")
    moves = vectors in ("lps", "ras")
    if moves and width != dim:
        raise InputError(
            f"a displacement in {dim}D has {dim} components, and it has {width}; --vectors none reads them"
        )
    if vectors == "lps":
        data = data * _LPS[:dim]
    if (scaling := [float(file.dataobj.slope), float(file.dataobj.inter)]) != [1, 0]:
        notes["nifti_scaling"] = scaling
    axes, matrix, origin = [np.arange(float(count)) for count in space[:dim]], affine[:dim, :dim], affine[:dim, 3]
    if step is None and times > 1:
        if moves:
            raise InputError(f"it has {times} displacement fields; choose one with --step (step=)")
        axes.append(float(header["toffset"]) + (abs(float(header["pixdim"][4])) or 1.0) * np.arange(times))
        matrix, origin = np.block([[matrix, np.zeros((dim, 1))], [np.eye(dim + 1)[-1]]]), np.r_[origin, 0]
        notes["input_names"] = [*"xyz"[:dim], "t"]
    elif step is None or -times <= step < times:
        data = data[..., step or 0, :]
    else:
        raise InputError(f"it has no time step {step}: its last is {times - 1}")
    name = "displacement" if moves else "values"
    return Image(axes, {name: data}, matrix, origin, displacement=name if moves else None, notes=notes)


def _meaning(header: Any, dim: int, times: int, width: int) -> str | None:
    """The axes of the file's displacements; None if it holds something else."""
    code, name = int(header["intent_code"]), header["intent_name"].item().decode("latin-1")
    if code in _FSL:
        raise InputError(
            "it is a warp in FSL's own coordinates, which depend on another image; convert it to an ITK "
            "displacement field, or take its numbers as they are with --vectors none"
        )
    if name in _OTHER_TOOLS:
        raise InputError(f"it has {_OTHER_TOOLS[name]}'s vectors, which may be positions or displacements; {_CHOICE}")
    if code in _INTENTS and (width > 1 or times == dim):
        return _INTENTS[code]
    if code in (0, *_INTENTS) and dim == (width if width > 1 else times):
        raise InputError(f"it has {dim} numbers a voxel, and no intent code that says they are vectors; {_CHOICE}")
    return None


def _numbers(file: Any) -> Array:
    """The voxels after the header's scaling. A colour's channels are one more axis."""
    kind = file.get_data_dtype()
    if kind.kind == "c":
        raise InputError("it holds complex numbers; save their real and imaginary parts, or their magnitude")
    if kind.names:
        return structured_to_unstructured(file.dataobj.get_unscaled())
    plain = (file.dataobj.slope, file.dataobj.inter) == (1, 0)
    return np.asarray(file.dataobj, None if plain else np.float64)


def _affine(header: Any, dim: int, by_itk: bool) -> tuple[Floats, dict[str, Any]]:
    """From voxel indices to RAS: the sform, or else the qform, or else the voxel sizes alone. And notes on that."""
    (sform, _), (qform, _) = header.get_sform(coded=True), header.get_qform(coded=True)
    if sform is None and qform is None:  # ITK takes such voxels to lie along its own axes.
        affine, source = np.diag([*header["pixdim"][1:4] * (_LPS if by_itk else 1.0), 1]), "the voxel sizes alone"
    elif sform is None or qform is None:
        affine, source = (qform, "qform") if sform is None else (sform, "sform")
    else:
        affine, source = sform, "sform" if np.allclose(sform, qform, atol=1e-3) else "sform; the qform differs"
    if dim == 2 and np.abs(affine[2, :2]).max() > 1e-6 * np.abs(affine[:2, :2]).max():
        raise InputError("it is one slice that is tilted in space, so x and y do not place a point on it")
    return affine, {"space": "RAS", "affine": source}
