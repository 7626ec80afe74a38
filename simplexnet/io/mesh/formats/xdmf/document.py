"""The XML of an XDMF file: its inclusions, its references and its arrays."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from simplexnet._base.checks import Array
from simplexnet._base.errors import InputError
from simplexnet._base.files import reading
from simplexnet.io.text.scan import contents, text_numbers, xml_root

MAX_DEPTH = 32  # of inclusions and references that lead to others
_SOME_CHILDREN = re.compile(r"(.*)/\*\[\s*(self::.*)\]")


def type_of(element: Element, default: str = "") -> str:
    """The type of a Geometry, a Topology and so on, in lower case. Version 3 may call it just Type."""
    return element.get(f"{element.tag.replace('Data', '')}Type", element.get("Type", default)).lower()


def is_include(element: Element) -> bool:
    """Whether an element is an xi:include."""
    return element.tag.endswith("}include")


class Document:
    """An XDMF file, and the files that it includes."""

    def __init__(self, path: Path) -> None:
        self._roots: dict[Path, Element] = {}
        self._files: dict[Element, Path] = {}  # where each element stands
        self._selected: dict[tuple[Path, str], list[Element]] = {}
        self.root = self._open(path.absolute())
        if self.root.tag != "Xdmf":
            raise InputError(f"it holds {self.root.tag}, not Xdmf")

    def _open(self, path: Path) -> Element:
        if path not in self._roots:
            self._roots[path] = root = xml_root(contents(path))
            self._files |= dict.fromkeys(root.iter(), path)
        return self._roots[path]

    def children(self, parent: Element, tag: str = "", depth: int = 0) -> Iterator[Element]:
        """The children with a tag, or all, with inclusions and references followed."""
        for child in parent:
            yield from (found for found in self.followed(child, depth) if tag in ("", found.tag))

    def followed(self, element: Element, depth: int = 0) -> Iterator[Element]:
        """What an element stands for: itself, unless it is an inclusion or a reference."""
        if depth > MAX_DEPTH:
            raise InputError("its inclusions or references lead in a circle")
        file, reference = self._files[element], element.get("Reference")
        if is_include(element):
            file = file.parent / element.attrib["href"] if element.get("href") else file
            targets = self._select(file, element.get("xpointer", ""), depth)
        elif reference is not None:
            targets = self._select(file, ((element.text or "") if reference == "XML" else reference).strip(), depth)[:1]
        else:
            yield element
            return
        for target in targets:
            yield from self.followed(target, depth + 1)

    def _select(self, file: Path, pointer: str, depth: int) -> list[Element]:
        """The elements that an XPointer or an XPath names."""
        if (file, pointer) not in self._selected:
            top = Element("")
            top.append(self._open(file))
            path = re.sub(r"^xpointer\((.*)\)$", r"\1", pointer.strip(), flags=re.S).strip() or "/*"
            if path.startswith("element("):
                for number in re.findall(r"\d+", path):
                    top = top[int(number) - 1]
                found = [top]
            elif some := _SOME_CHILDREN.fullmatch(path):
                tags, parent = re.findall(r"self::(\w+)", some[2]), top.find("." + some[1])
                found = [] if parent is None else [c for c in parent if c.tag in tags or is_include(c)]
                found = [own for child in found for own in self.followed(child, depth + 1) if own.tag in tags]
            else:
                found = top.findall("." + path)
            if not found:
                raise InputError(f"its reference {pointer[:80]!r} leads nowhere")
            self._selected[file, pointer] = found
        return self._selected[file, pointer]

    def is_own(self, element: Element) -> bool:
        """Whether an element stands in the file itself, not in one that it includes."""
        return self._files[element] == self._files[self.root]

    def heavy_file(self, item: Element) -> Path | None:
        """The file that holds a DataItem's values, unless they are in the XML."""
        text, storage = (item.text or "").strip(), item.get("Format", "XML").upper()
        if storage == "XML" or not text:
            return None
        return self._files[item].parent / (text.rpartition(":")[0] if storage.startswith("HDF") else text)

    def arrays(self, parent: Element, depth: int = 0) -> list[Array]:
        """The values of each DataItem of an element."""
        return [self.array(item, depth) for item in self.children(parent, "DataItem", depth)]

    def array(self, item: Element, depth: int = 0) -> Array:
        """The values of a DataItem."""
        shape = [int(length) for length in item.get("Dimensions", "-1").split()]
        if (kind := type_of(item, "uniform")) != "uniform":
            parts = self.arrays(item, depth + 1)
            if kind == "hyperslab":
                slabs = zip(*parts[0].astype(np.int64).reshape(3, -1), strict=True)
                return _shaped(parts[1][tuple(slice(at, at + step * count, step) for at, step, count in slabs)], shape)
            if kind == "function" and (
                joined := re.fullmatch(r"(?i)\s*JOIN\s*\(((?:\s*\$\d+\s*,?)+)\)\s*", item.get("Function", ""))
            ):
                return np.stack([parts[int(i)].ravel() for i in re.findall(r"\d+", joined[1])], axis=1)
            raise Unsupported(f"its DataItem of type {kind} is not supported")
        number, file = item.get("NumberType", item.get("DataType", "Float")).lower(), self.heavy_file(item)
        if file is None:
            return text_numbers(item.text, whole=number != "float").reshape(shape)
        if not file.is_file():
            raise InputError(f"its data file {file.name} is missing")
        if item.attrib["Format"].upper().startswith("HDF"):
            import h5py

            with h5py.File(reading(file), "r") as heavy:
                return _shaped(heavy[(item.text or "").strip().rpartition(":")[2]][()], shape)
        code = {"float": "f", "int": "i", "char": "i"}.get(number, "u")
        size = "1" if number.endswith("char") else item.get("Precision", "4")
        dtype = (">" if item.get("Endian") == "Big" else "<") + code + size
        return np.fromfile(reading(file), dtype, int(np.prod(shape)), offset=int(item.get("Seek", 0))).reshape(shape)


class Unsupported(InputError):
    """An array is given in a way that is not read."""


def _shaped(values: Array, shape: list[int]) -> Array:
    return values.reshape(shape) if values.size == np.prod(shape) else values
