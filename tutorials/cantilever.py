# %% [markdown]
# # Solve a cantilever, and ship it
# scikit-fem bends a beam of quadratic tetrahedra under three loads. We turn the results into one network of
# (x, y, z, load), which gives the displacement and the stress that the solver's own shape functions give.

# %%
import numpy as np
import onnxruntime
import skfem
from skfem.helpers import sym_grad
from skfem.models.elasticity import lame_parameters, linear_elasticity, linear_stress

import simplexnet as sn

straight = skfem.MeshTet.init_tensor(np.linspace(0, 10, 11), np.linspace(0, 1, 3), np.linspace(0, 1, 3))
scalars = skfem.Basis(straight, skfem.ElementTetP2())
vectors = scalars.with_element(skfem.ElementVector(scalars.elem))
material = lame_parameters(1000.0, 0.3)
stiffness = linear_elasticity(*material).assemble(vectors)
weight = skfem.LinearForm(lambda v, _: -0.05 * v[2]).assemble(vectors)
wall = vectors.get_dofs(lambda x: x[0] == 0)

loads, files = [0.0, 1.0, 3.0], []
for load in loads:
    u = skfem.solve(*skfem.condense(stiffness, load * weight, D=wall))
    stress = scalars.project(linear_stress(*material)(sym_grad(vectors.interpolate(u)))[0, 0])
    files.append(f"load{load:g}.vtu")
    skfem.MeshTet2.from_mesh(straight).save(files[-1], point_data={"u": u.reshape(-1, 3), "stress": stress})

# %% [markdown]
# For a .pvd file, the next cell is `simplexnet compile result.pvd --displacement u --field stress -o twin.onnx`.

# %%
steps = sn.load_series(files, times=loads)
twin = sn.field_map(steps, "stress", displacement="u")
sn.export(twin, "twin.onnx")
print(twin, dict(twin.outputs))
sn.plot(sn.field_map(steps[-1], "u", displacement=True), color="stress")

# %% [markdown]
# The file needs onnxruntime alone. At two thirds of the last load, it gives two thirds of the solver's stress.

# %%
x = np.random.default_rng(0).random((600, 3)) * [10, 1, 1]
(y,) = onnxruntime.InferenceSession("twin.onnx").run(None, {"x": np.c_[x, np.full(600, 2.0)]})
expected = 2 / 3 * (scalars.probes(x.T) @ stress)
peak = np.abs(expected).max()
error = np.abs(y[:, twin.outputs["stress"]].ravel() - expected).max() / peak
split = np.abs(2 / 3 * sn.field_map(steps[-1], "stress", linear=True)(x).ravel() - expected).max() / peak
print(f"error in the stress: {error:.0e} of its peak; on linear pieces it would be {split:.0%}")
assert error < 1e-9

# %% [markdown]
# Strain ships too, as the gradient of the displacement.

# %%
gradient = sn.field_map(steps[-1], "u").gradient()
sn.export(gradient, "gradient.onnx")
G = gradient(x).reshape(-1, 3, 3)
print(f"largest strain: {np.abs(G + G.mT).max() / 2:.3f}")
