# %% [markdown]
# # A plane folded into cloth
#
# Two triangles become a draped sheet, and then a network whose error is proven at every point.

# %%
import matplotlib.pyplot as plt
import numpy as np
import torch

import simplexnet as sn

CLOTH = "x, y, 0.15*tanh(40*(x - 0.5 - 0.1*sin(6*y))) + 0.03*sin(5*x + 3*y)"


def cloth(points):
    """The same map in NumPy, to check the proof against."""
    x, y = points.T
    return np.column_stack([x, y, 0.15 * np.tanh(40 * (x - 0.5 - 0.1 * np.sin(6 * y))) + 0.03 * np.sin(5 * x + 3 * y)])


plane = sn.box([0, 0], [1, 1])
f = sn.approximate(CLOTH, plane, 1e-3)
print(f)
assert f.error.kind == "proven"

# %% [markdown]
# The network equals the map, so the bound holds for it too. Samples come close to the bound, and never pass it.

# %%
points = np.random.default_rng(0).random((200_000, 2))
net = sn.compile(f)
found = np.linalg.norm(net(torch.from_numpy(points)).numpy() - cloth(points), axis=1).max()
print(f"proven {f.error.value:.3g}, found {found:.3g}")
assert 0.9 * f.error.value < found <= f.error.value <= 1e-3

# %% [markdown]
# The cells crowd along the fold, and stretch along it.

# %%
figure = plt.figure(figsize=(10, 4.8), layout="constrained")
flat, draped = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2, projection="3d")
flat.triplot(*f.domain.points.T, f.domain.cells, linewidth=0.25, color="black")
flat.set(aspect="equal", title=f"The plane, in {len(f.domain.cells):,} cells")
draped.plot_trisurf(*f.values.T, triangles=f.domain.cells, color="wheat", edgecolor="black", linewidth=0.05)
draped.set(title="Its image", box_aspect=(1, 1, 0.45))
draped.view_init(30, -125)
figure.savefig("cloth.png", dpi=120)

# %% [markdown]
# Error against size. Subdividing everywhere wastes cells away from the fold, and the paper's barycentric
# subdivision also turns them into slivers. A higher degree makes the error fall faster.

# %%
curves = {}
for degree in (3, 2, 1):
    adaptive = [sn.approximate(CLOTH, plane, eps, degree=degree) for eps in np.geomspace(1e-1, 1e-4, 5)]
    curves[f"degree {degree}, proven"] = [(len(g.domain.cells), g.error.value) for g in adaptive]
for method, rounds in (("edgewise", range(2, 9)), ("barycentric", range(2, 7))):
    meshes = [sn.subdivide(plane, method, times) for times in rounds]
    errors = [np.linalg.norm(sn.PLMap(K, cloth(K.points))(points) - cloth(points), axis=1).max() for K in meshes]
    curves[f"{method}, sampled"] = [(len(K.cells), error) for K, error in zip(meshes, errors, strict=True)]

figure, axes = plt.subplots(figsize=(6, 4.5), layout="constrained")
for name, curve in curves.items():
    axes.loglog(*np.transpose(curve), "o-", label=name)
axes.set(xlabel="cells", ylabel="largest error")
axes.legend()
figure.savefig("cloth_error.png", dpi=120)

cubic, quadratic, (cells, error), edgewise, barycentric = (curve[-1] for curve in curves.values())
assert cubic[0] < quadratic[0] < cells < min(edgewise[0], barycentric[0])
assert 5 * error < edgewise[1] and 100 * error < barycentric[1]
