# %% [markdown]
# # Boundaries, certified margins and volumes
#
# A classifier that is linear on simplices knows its own boundary. So it can say how far each point may move before
# its class changes, exactly. The same level sets give the surface and the volume of an organ in a scan.

# %%
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import EllipseCollection, LineCollection
from scipy.spatial import KDTree, Voronoi
from sklearn.datasets import make_moons

import simplexnet as sn

X, y = make_moons(400, noise=0.2, random_state=0)
test, truth = make_moons(1000, noise=0.2, random_state=1)
model = sn.SimplicialClassifier().fit(X, y)
boundary, radii = model.decision_boundary(), model.certified_radius(test)
print(f"accuracy {model.score(test, truth):.1%}; the classes' areas are {model.class_volumes().round(2)}")
assert model.score(test, truth) > 0.95

# %% [markdown]
# No point of a certified disc gets another class, and a slightly larger disc has one that does.

# %%
angles = np.linspace(0, 2 * np.pi, 720)
rims = radii[:30, None, None] * np.column_stack([np.cos(angles), np.sin(angles)])
for factor, unchanged in (0.999, True), (1.01, False):
    answers = model.predict((test[:30, None] + factor * rims).reshape(-1, 2)).reshape(30, -1)
    assert ((answers == model.predict(test[:30])[:, None]).all(axis=1) == unchanged).all()

figure = plt.figure(figsize=(13, 4), layout="constrained")
left = figure.add_subplot(131, aspect="equal", title="The boundary, and 30 certified discs")
left.scatter(*X.T, c=y, s=6, cmap="coolwarm")
left.add_collection(LineCollection(boundary.points[boundary.cells], color="black"))
sizes = 2 * radii[:30]
discs = EllipseCollection(sizes, sizes, 0, units="xy", offsets=test[:30], offset_transform=left.transData, alpha=0.15)
discs.set(array=model.predict(test[:30]), cmap="coolwarm", edgecolor="black")
left.add_collection(discs)

# %% [markdown]
# One nearest neighbour has an exact radius too: the distance to the edges of the Voronoi diagram that part two
# classes. It follows every stray label, so fewer of its answers are both right and certified.

# %%
diagram = Voronoi(np.r_[X, [[-99, -99], [-99, 99], [99, -99], [99, 99]]])  # Far points make every edge finite.
pairs = np.r_[y, [np.nan] * 4][diagram.ridge_points]
edges = sn.Complex(np.array(diagram.ridge_vertices)[np.ptp(pairs, axis=1) == 1], diagram.vertices)
theirs = np.where(y[KDTree(X).query(test)[1]] == truth, sn.Locator(edges).closest(test).distance, -1)
ours = np.where(model.predict(test) == truth, radii, -1)

steps = np.linspace(0, 0.5, 11)
shares = [(each[:, None] >= steps).mean(axis=0) for each in (ours, theirs)]
assert (shares[0] > shares[1]).all()
middle = figure.add_subplot(132, xlabel="radius", title="Share of test points right and certified")
middle.plot(steps, np.transpose(shares), label=["simplicial", "one nearest neighbour"])
middle.legend()

# %% [markdown]
# A segmented scan is a grid of labels. This made-up one has voxels of 1 x 1 x 2 mm, and an organ that is an ellipsoid
# with a round hollow. `sn.load_grid("scan.nii.gz", linear=True)` reads a real one.

# %%
axes = [np.arange(-32, 33.0), np.arange(-24, 25.0), np.arange(-20, 21.0, 2)]
a, b, c = np.meshgrid(*axes, indexing="ij")
mask = ((a / 30) ** 2 + (b / 20) ** 2 + (c / 16) ** 2 < 1) & ((a - 10) ** 2 + b**2 + c**2 > 8**2)
scan = sn.grid_map(axes, mask)
surface, volume = sn.level_set(scan, 0.5, closed=True), sn.level_measure(scan, 0.5)
print(f"{volume / 1000:.1f} ml within {surface}")
assert abs(volume / (4 / 3 * np.pi * (30 * 20 * 16 - 8**3)) - 1) < 0.02
assert list(sn.betti_numbers(surface)) == [2, 0, 2]  # two closed surfaces
sn.save(surface, "organ.stl")

right = figure.add_subplot(133, projection="3d", title=f"The organ, cut open: {volume / 1000:.1f} ml")
half = sn.level_region(sn.PLMap(surface, surface.points[:, 1]), 0)
right.plot_trisurf(*half.points.T, triangles=half.cells, color="salmon", antialiased=False)
right.set(aspect="equal")
right.set_axis_off()
figure.savefig("margins_and_volumes.png", dpi=100)
