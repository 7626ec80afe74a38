# %% [markdown]
# # Fitting and warping
#
# A few hundred noisy markers on a ring are tracked while it bends. We fit a map of the space round them, and use it
# to carry a detailed model along.

# %%
import numpy as np

import simplexnet as sn


def bend(points):
    """The true motion, which the fit never sees."""
    x, y, z = points.T
    return np.column_stack([x, y + 0.15 * np.sin(2 * x), z + 0.3 * x**2])


def rms(a, b):
    return np.sqrt(np.mean(np.sum((a - b) ** 2, axis=1)))


model = sn.torus(48)
rng = np.random.default_rng(0)
markers = rng.choice(model.points, 600, replace=False)
tracked = bend(markers) + rng.normal(scale=0.01, size=markers.shape)

# %% [markdown]
# Without `eps`, validation chooses how fine and how smooth the map is. Its held-out error is about the noise.

# %%
f = sn.fit(markers, tracked)
noise = rms(tracked, bend(markers))
print(f"{len(f.domain.cells):,} cells; held-out error {f.notes['held_out_rms']:.4f}; noise {noise:.4f}")
assert noise < f.notes["held_out_rms"] < 1.4 * noise

# %% [markdown]
# The map moves every vertex of the model, and ends closer to the truth than the markers were.

# %%
warped = f.apply(model)
print(f"error of the warped model: {rms(warped.points, bend(model.points)):.4f}")
assert rms(warped.points, bend(model.points)) < 0.7 * noise
sn.save(warped, "warped.ply")
sn.plot(sn.deformation(model, warped), truth=bend, path="warped.png")

# %% [markdown]
# Landmarks that are exact should be met. With `eps` the cage is refined until each is.

# %%
landmarks = markers[:10]
g = sn.fit(landmarks, bend(landmarks), eps=1e-6)
assert np.linalg.norm(g(landmarks) - bend(landmarks), axis=1).max() <= 1e-6

# %% [markdown]
# A saved map serves the command line: `simplexnet warp bend.npz model.obj -o warped.obj`.

# %%
sn.save(f, "bend.npz")
assert np.array_equal(sn.load_map("bend.npz")(markers), f(markers))
