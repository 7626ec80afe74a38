"""Write the sample meshes beside this script: python meshes/generate.py"""

import sys
from pathlib import Path

import numpy as np

import simplexnet as sn
from simplexnet.topology.subcomplexes import boundary, compact

LENGTH = 4.0


def bent(points: np.ndarray) -> np.ndarray:
    """Bend the x axis into a quarter circle in the x-y plane."""
    radius = 2 * LENGTH / np.pi
    angle, arm = points[:, 0] / radius, radius - points[:, 1]
    return np.column_stack([arm * np.sin(angle), radius - arm * np.cos(angle), *points[:, 2:].T])


def at(K: sn.Complex, points: np.ndarray) -> sn.Complex:
    """`K` at `points`, to six decimals, so that the files are short and the same on every machine."""
    return K.with_points(points.round(6) + 0.0)


def samples() -> dict[str, sn.Complex]:
    """Each sample, by the name of its file."""
    solid = sn.box([0, -0.5, -0.5], [LENGTH, 0.5, 0.5], [16, 4, 4])
    surface = compact(boundary(solid))
    sheet = sn.box([0, -0.5], [LENGTH, 0.5], [32, 8])
    ball = sn.sphere()
    displacement = (bent(solid.points) - solid.points).round(6) + 0.0
    return {
        "bar_rest.obj": surface,
        "bar_bent.obj": at(surface, bent(surface.points)),
        "bar.vtu": solid.with_data({"displacement": displacement, "temperature": 20 + 15 * solid.points[:, 0]}),
        "sheet_rest.obj": sheet,
        "sheet_bent.obj": at(sheet, bent(sheet.points)),
        "ellipsoid.obj": at(ball, ball.points * [1.9, 0.4, 0.4] + [LENGTH / 2, 0, 0]),
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    for name, mesh in samples().items():
        sn.save(mesh, folder / name)
