"""VTK's XML files that list other files: time steps (.pvd), blocks (.vtm) and partitions (.pvtu and the like)."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from simplexnet._base.errors import InputError
from simplexnet._base.files import reading
from simplexnet.io.mesh.formats.vtk import legacy, results, vtu
from simplexnet.io.mesh.pieces import named, welded
from simplexnet.io.mesh.raw import NoVertices, RawMesh, Steps
from simplexnet.io.text.scan import contents, xml_root

MAX_DEPTH = 8  # of files that list files
_LISTS = (".pvd", ".vtm", ".vtmb", ".pvtu", ".pvtp", ".pvti", ".pvts", ".pvtr")
_LEAVES = {".vtu": vtu, ".vtp": vtu, ".vtk": legacy, ".vti": results, ".vts": results, ".vtr": results}

_Entry = tuple[Path, tuple[str, ...]]  # a file, and the names of the blocks that it is in


def steps(path: Path, depth: int = 0) -> Steps:
    """The files of each time, welded. Named blocks become groups."""
    if (root := xml_root(contents(path))).tag != "VTKFile" or not len(root):
        raise InputError(f"it holds {root.tag}, not a VTKFile")
    if depth > MAX_DEPTH:
        raise InputError(f"it lists itself, or has files within files more than {MAX_DEPTH} deep")
    by_time: dict[float | None, list[_Entry]] = {}
    for entry, names in _entries(root[0], ()):
        file = reading(path.parent / (entry.get("file") or entry.attrib["Source"]).replace("\\", "/"))
        by_time.setdefault(float(entry.attrib["timestep"]) if entry.get("timestep") else None, []).append((file, names))
    always = by_time.pop(None, [])
    times = sorted(time for time in by_time if time is not None)
    is_partition = root.get("type", "").startswith("P")

    def read(step: int) -> RawMesh:
        entries = always + (by_time[times[step]] if times else [])
        return welded([piece for entry in entries for piece in _pieces(*entry, depth)], is_partition)

    return Steps(times, read)


def _entries(parent: Element, names: tuple[str, ...]) -> Iterator[tuple[Element, tuple[str, ...]]]:
    for child in parent:
        own = (*names, child.attrib["name"]) if child.get("name") else names
        if child.get("file") or child.get("Source"):
            yield child, own
        yield from _entries(child, own)


def _pieces(file: Path, names: tuple[str, ...], depth: int) -> Iterator[RawMesh]:
    """The mesh in a file, unless it is empty."""
    if (suffix := file.suffix.lower()) not in (*_LISTS, *_LEAVES):
        raise InputError(f"it lists {file.name}, which is not one of VTK's files")
    try:
        times, read = steps(file, depth + 1) if suffix in _LISTS else _LEAVES[suffix].steps(file)
        piece = read(max(len(times) - 1, 0))
    except NoVertices:
        return
    except InputError as error:
        raise InputError(f"in {file.name}, {error}" if depth < 2 else str(error)) from error
    for name in names:
        piece = named(piece, name)
    yield piece
