# %% [markdown]
# # A homeomorphism between two surfaces
#
# A stool made of cubes and a pebble have nothing in common but their topology. Each goes one-to-one onto the sphere,
# so one goes one-to-one onto the other. The paper takes such maps as given; here they are computed.

# %%
import matplotlib.pyplot as plt
import numpy as np

import simplexnet as sn

cubes = np.zeros((3, 3, 2), bool)
cubes[:, :, 1] = cubes[::2, ::2, 0] = True
stool = sn.compact(sn.boundary(sn.from_mask(cubes.repeat(3, 0).repeat(3, 1).repeat(3, 2))))

ball = sn.sphere(4)
pebble = ball.with_points(ball.points * [1.5, 1, 0.7] * (1 + 0.2 * np.sin(3 * ball.points[:, :1])))

from_stool, from_pebble = sn.parametrize(stool, "sphere"), sn.parametrize(pebble, "sphere")
print(from_stool.notes, from_pebble.notes, sep="\n")


# %% [markdown]
# The two images are different polyhedra in the sphere, and each ray from the centre meets each of them once. To follow
# a ray back to a surface, fill the polyhedron with tetrahedra from the centre. A map of those to homogeneous
# coordinates is linear along rays, so dividing by the last coordinate gives the point that the ray meets.


# %%
def back_to(parametrization):
    K = parametrization.domain
    cones = sn.Complex(np.c_[K.cells, np.full(len(K.cells), K.n_vertices)], [*parametrization.values, [0, 0, 0]])
    lift = sn.PLMap(cones, [*np.c_[K.points, np.ones(K.n_vertices)], [0, 0, 0, 0]])

    def back(directions):
        lifted = lift(0.1 * directions)
        return lifted[:, :3] / lifted[:, 3:]

    return back


to_stool, to_pebble = back_to(from_stool), back_to(from_pebble)


def homeomorphism(points):
    return to_pebble(from_stool(points))


points = from_stool.sample_points(2000)
assert np.abs(to_stool(from_pebble(homeomorphism(points))) - points).max() < 1e-9

# %% [markdown]
# Its simplicial approximation has degree 1, as a homeomorphism that keeps the orientation must, and compiles.

# %%
f = sn.approximate(homeomorphism, stool, 0.4, target=pebble)
print(f)
assert f.degree() == 1
assert np.linalg.norm(f(points) - homeomorphism(points), axis=1).max() <= 0.4
print(sn.compile(f))

# %% [markdown]
# The stool's own triangles, coloured by their height, on the stool, the sphere and the pebble.

# %%
figure = plt.figure(figsize=(10, 3.6), layout="constrained")
heights = stool.points[stool.cells, 2].mean(axis=1)
for column, places in enumerate([stool.points, from_stool.values, homeomorphism(stool.points)], 1):
    axes = figure.add_subplot(1, 3, column, projection="3d")
    axes.plot_trisurf(*places.T, triangles=stool.cells, cmap="viridis", edgecolor="k", linewidth=0.1).set_array(heights)
    axes.collections[0].autoscale()
    axes.set(aspect="equal")
    axes.set_axis_off()
figure.savefig("homeomorphism.png", dpi=100)
