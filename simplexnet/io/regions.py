"""Files that describe a region but are no mesh: label images and polygons."""

from pathlib import Path
from typing import Any

import numpy as np

from simplexnet._base.checks import Array
from simplexnet._base.errors import FileError
from simplexnet._base.files import PathLike, reading
from simplexnet.io.compressed import content_suffix, read_content

IMAGES = (".png", ".tif", ".tiff", ".bmp", ".gif", ".pbm", ".pgm")
POLYGONS = (".geojson", ".json", ".wkt")


def read_mask(path: PathLike) -> Array:
    """Read a mask or label image for `from_mask`.

    A .npy file keeps its axes. A picture is turned so that x points right and y up, and the pages of a
    TIFF stack follow z. A colour becomes the label 0xRRGGBB, and a transparent pixel the label 0.
    """
    try:
        if Path(path).suffix.lower() == ".npy":
            return np.asarray(np.lib.format.open_memmap(reading(path), mode="r"))
        from PIL import Image, ImageSequence

        with Image.open(reading(path)) as image:
            pages = np.array([_labels(page) for page in ImageSequence.Iterator(image)])
        return (pages[0, ::-1] if len(pages) == 1 else pages[:, ::-1]).T
    except Exception as error:  # Damage can surface anywhere in NumPy's and Pillow's parsers.
        reason = getattr(error, "strerror", None) or error
        raise FileError(f"cannot read {path} as a mask: {reason}") from error


def _labels(page: Any) -> Array:
    if len(page.getbands()) == 1:
        return np.asarray(page) != 0 if page.mode == "1" else np.asarray(page)
    red, green, blue, opacity = np.asarray(page.convert("RGBA"), np.int32).transpose(2, 0, 1)
    grey = (red == green).all() and (red == blue).all()
    return np.where(opacity > 0, red if grey else red << 16 | green << 8 | blue, 0)


def read_polygon(path: PathLike) -> Any:
    """Read the polygons in a GeoJSON or WKT file as one shapely geometry. Those that touch are merged."""
    import shapely

    parse = shapely.from_wkt if content_suffix(path) == ".wkt" else shapely.from_geojson
    try:
        parts = shapely.get_parts(shapely.get_parts(parse(read_content(path).decode("utf-8-sig"))))
    except (shapely.errors.ShapelyError, UnicodeError) as error:
        raise FileError(f"cannot read {path} as polygons: {error}") from error
    for part in parts:
        if part.geom_type != "Polygon":
            raise FileError(f"{path} must hold only polygons, and has a {part.geom_type}")
        if not part.is_valid:
            raise FileError(f"{path} has a polygon that is not valid: {shapely.is_valid_reason(part)}")
    return parts[0] if len(parts) == 1 else shapely.union_all(parts)
