# %% [markdown]
# # A mesh pair to ONNX
# Two poses of one mesh define a map. We compile it, and run the file with onnxruntime alone.

# %%
import numpy as np
import onnxruntime

import simplexnet as sn

ring = sn.torus()
x, y, z = ring.points.T
sn.save(ring, "rest.obj")
sn.save(ring.with_points(np.column_stack([x, y, z + 0.4 * (x * x - y * y)])), "saddle.obj")

# %% [markdown]
# The next cell is what `simplexnet compile rest.obj saddle.obj -o pose.onnx` does.

# %%
rest, saddle = sn.load("rest.obj"), sn.load("saddle.obj")
f = sn.deformation(rest, saddle)
net = sn.compile(f)
sn.export(net, "pose.onnx")
print(net)
sn.plot(f)

# %% [markdown]
# The centre of a rest triangle must land on the centre of the same deformed triangle.

# %%
session = onnxruntime.InferenceSession("pose.onnx")
(moved,) = session.run(None, {"x": rest.points[rest.cells].mean(axis=1)})
error = np.abs(moved - saddle.points[rest.cells].mean(axis=1)).max()
print(f"largest error: {error:.1e}")
assert error < 1e-12

# %% [markdown]
# The ring's hole is not part of the surface, so the network answers NaN there. With `outside="extend"`,
# points near the surface ride along with it.

# %%
assert np.isnan(session.run(None, {"x": np.zeros((1, 3))})[0]).all()
hovering = rest.points * 1.01
assert np.abs(f.replace(outside="extend")(hovering) - saddle.points).max() < 0.1
