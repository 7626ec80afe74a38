# %% [markdown]
# # The degree of a map of the sphere
#
# z -> z^3 wraps the sphere three times around itself. A simplicial approximation keeps that fact, and turns
# it into counting: each cell of the codomain is covered three times.

# %%
import matplotlib.pyplot as plt
import numpy as np
import torch

import simplexnet as sn


def onto_sphere(points):
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def cube(points):
    """z -> z^3, where z is the stereographic coordinate of a point of the unit sphere."""
    x, y, height = points.T
    north, south = (1 + height) ** 3, (1 - height) ** 3
    w = 2 * (x + 1j * y) ** 3
    return np.column_stack([w.real, w.imag, north - south]) / (north + south)[:, None]


# %% [markdown]
# A polyhedron of 48 triangles stands for the sphere on both sides, and `onto_sphere` is the homeomorphism.

# %%
S = sn.sphere(1)
f = sn.approximate(cube, S, 0.2, target=S, domain_homeomorphism=onto_sphere, target_homeomorphism=onto_sphere)
print(f)
assert f.degree() == 3
assert f.homology_map(2).tolist() == [[3]]

# %% [markdown]
# The antipodal map of the result's codomain reverses it, and degrees multiply.

# %%
antipodal = sn.approximate("-x, -y, -z", f.codomain, 0.2, target=f.codomain)
assert antipodal.degree() == -1
assert (antipodal @ f).degree() == -3

# %% [markdown]
# The paper's network computes the simplicial map exactly, and so is within eps of z^3.

# %%
net = sn.compile(f, form="two-layer")
print(net)
points = f.domain.points[f.domain.cells].mean(axis=1)
some = points[:: len(points) // 200]
values = net(torch.from_numpy(some)).numpy()
assert np.abs(values - f(some)).max() < 1e-9
assert np.linalg.norm(values - cube(onto_sphere(some)), axis=1).max() <= f.error.value <= 0.2

# %% [markdown]
# Colour each cell by the longitude of its image: every colour comes round three times.

# %%
north = points[:, 2] > 0
x, y, _ = f(points[north]).T
figure, axes = plt.subplots(figsize=(5, 5), layout="constrained")
axes.tripcolor(*onto_sphere(f.domain.points).T[:2], f.domain.cells[north], facecolors=np.arctan2(y, x), cmap="twilight")
axes.set(aspect="equal", title="The northern hemisphere, by the longitude of its image")
figure.savefig("sphere_degree.png", dpi=100)
