"""Level sets beside scikit-image and VTK, and the simplicial classifier beside an SVM and nearest neighbours.

The size "small" has the accuracy and the certification of the classifier, which need no quiet machine.
"""

import time

import numpy as np
from scipy.spatial import KDTree, Voronoi
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import simplexnet as sn
from benchmarks.common import DATA, Row, seconds

NODES = {"usual": 256, "large": 552}  # along each axis of a grid
CUBES = {"usual": 55, "large": 119}  # along each axis of a mesh, with six tetrahedra each
ROWS = {"usual": 100_000, "large": 1_000_000}
RADII = np.linspace(0, 0.5, 11)
SHAPES = {
    "ball": lambda x, y, z: 0.8 - np.sqrt(x * x + y * y + z * z),
    "gyroid": lambda x, y, z: sum(np.sin(9 * a) * np.cos(9 * b) for a, b in ((x, y), (y, z), (z, x))),
}


def run(size):
    if size == "small":
        yield from _certification()
        yield from _accuracy()
        return
    for name in SHAPES:
        yield from _grid(name, NODES[size])
        yield from _tetrahedra(name, CUBES[size])
    yield from _classifier(ROWS[size])


def _grid(name, count):
    from skimage.measure import marching_cubes

    axes = [np.linspace(-1, 1, count)] * 3
    values = SHAPES[name](*np.meshgrid(*axes, indexing="ij", sparse=True))
    f, single = sn.grid_map(axes, values), values.astype(np.float32)  # as marching cubes needs them
    ours, theirs = seconds(lambda: sn.level_set(f, 0)), seconds(lambda: marching_cubes(single, 0))
    note = f"{len(sn.level_set(f, 0).cells):,} triangles, beside {len(marching_cubes(single, 0)[1]):,}"
    yield Row(f"level set of a {count}³ grid: {name}", ours, "s", "scikit-image", theirs, note)
    yield Row(f"volume in a {count}³ grid: {name}", seconds(lambda: sn.level_measure(f, 0)))


def _tetrahedra(name, count):
    from vtkmodules.vtkFiltersCore import vtkContourFilter

    K = sn.box([-1] * 3, [1] * 3, count)
    K = K.with_data({"u": SHAPES[name](*K.points.T)})
    f, mesh = sn.field_map(K, "u"), sn.to_pyvista(K)
    mesh.set_active_scalars("u")

    def contour():
        peer = vtkContourFilter()
        peer.SetInputData(mesh)
        peer.SetValue(0, 0)
        peer.ComputeNormalsOff()
        peer.Update()

    what = f"{len(K.cells):,} tetrahedra: {name}"
    yield Row(f"level set of {what}", seconds(lambda: sn.level_set(f, 0)), "s", "vtkContourFilter", seconds(contour))
    lower = np.random.default_rng(0).uniform(-1, 0.9, (1000, 3))
    yield Row(f"ranges over 1,000 boxes in {what}", seconds(lambda: sn.value_range(f, lower, lower + 0.1)))


def _classifier(count):
    rng = np.random.default_rng(0)
    X, test = rng.normal(size=(count, 3)), rng.normal(size=(10 * count, 3))
    rules = {
        "a saddle": lambda x: np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] > 0,
        "a ball": lambda x: np.linalg.norm(x, axis=1) < 1.5,
    }
    for name, rule in rules.items():
        y = rule(X) ^ (rng.random(count) < 0.05)
        sn.SimplicialClassifier().fit(X[:300], y[:300]).certified_radius(test[:100_000])  # Load the kernels.
        start = time.perf_counter()
        model = sn.SimplicialClassifier().fit(X, y)
        fitted = time.perf_counter()
        model.certified_radius(test)
        done, note = time.perf_counter(), f"{len(model.map_.domain.cells):,} cells"
        note += f"; {model.score(test, rule(test)):.1%} right, with 5% of the labels flipped"
        yield Row(f"fit {count:,} rows of 3 features: {name}", fitted - start, note=note)
        yield Row(f"{len(test):,} radii: {name}", done - fitted, note="with the building of the indices")


def _tables():
    """Each table's name, the steps that reduce it, and its rows and labels."""
    import pandas as pd

    yield "moons", [], *datasets.make_moons(1000, noise=0.25, random_state=7)
    yield "circles", [], *datasets.make_circles(1000, noise=0.12, factor=0.6, random_state=7)
    yield "iris", [], *datasets.load_iris(return_X_y=True)
    yield "wine, 5 components", [StandardScaler(), PCA(5)], *datasets.load_wine(return_X_y=True)
    yield "breast cancer, 5 components", [StandardScaler(), PCA(5)], *datasets.load_breast_cancer(return_X_y=True)
    for count in (2, 3, 5):
        yield f"digits, {count} components", [PCA(count, random_state=0)], *datasets.load_digits(return_X_y=True)
    for name, count in (("294_satellite_image", 4), ("spambase", 5)):
        table = pd.read_csv(DATA / "tables" / f"{name}.tsv.gz", sep="\t")
        steps, y = [StandardScaler(), PCA(count, random_state=0)], table.pop("target").astype(int)
        yield f"{name.removeprefix('294_').replace('_', ' ')}, {count} components", steps, table.to_numpy(), y


def _accuracy():
    folds = StratifiedKFold(5, shuffle=True, random_state=1)
    models = {
        "ours": sn.SimplicialClassifier(),
        "RBF SVM": GridSearchCV(SVC(), {"C": [1, 10, 100]}, cv=3),
        "tuned k-NN": GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3, 5, 9, 15, 25]}, cv=3),
    }
    for name, steps, X, y in _tables():
        errors = {
            label: 100 - 100 * cross_val_score(make_pipeline(*steps, model), X, y, cv=folds, error_score="raise").mean()
            for label, model in models.items()
        }
        ours, best = errors.pop("ours"), min(errors, key=errors.get)
        yield Row(f"error: {name}", ours, "%", best, errors[best], f"{len(X):,} rows")


def _certification():
    makers = {
        "moons": lambda count, seed: datasets.make_moons(count, noise=0.2, random_state=seed),
        "circles": lambda count, seed: datasets.make_circles(count, noise=0.12, factor=0.5, random_state=seed),
    }
    for name, make in makers.items():
        (X, y), (test, truth) = make(500, 7), make(5000, 8)
        model = sn.SimplicialClassifier().fit(X, y)
        answers = (model.predict(test), model.certified_radius(test)), nearest_neighbour_radii(X, y, test)
        for radius in RADII:
            ours, theirs = (100 * np.mean((labels != truth) | (radii < radius)) for labels, radii in answers)
            yield Row(f"wrong or not certified at {radius:.2f}: {name}", ours, "%", "1-NN", theirs)
    rng = np.random.default_rng(0)
    for name, steps, X, y in _tables():
        if name in ("moons", "iris", "wine, 5 components", "digits, 3 components"):
            x = make_pipeline(*steps, "passthrough").fit_transform(X)
            model = sn.SimplicialClassifier().fit(x, y)
            x = np.r_[rng.choice(x, 20), rng.normal(x.mean(axis=0), 3 * x.std(axis=0), (10, x.shape[1]))]
            excess = 100 * (searched_radii(model, x, rng) / model.certified_radius(x) - 1)
            yield Row(
                f"searched radius over the certified: {name}", excess.max(), "%", note=f"least {excess.min():.1g}%"
            )


def nearest_neighbour_radii(X, y, test):
    """In the plane, the label of one nearest neighbour and its exact radius, from the Voronoi diagram."""
    diagram = Voronoi(np.r_[X, 1000 * np.abs(X).max() * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])])
    real = (diagram.ridge_points < len(X)).all(axis=1)
    ridges = np.array(diagram.ridge_vertices)[real][np.not_equal(*y[diagram.ridge_points[real]].T)]
    return y[KDTree(X).query(test)[1]], sn.Locator(sn.Complex(ridges, diagram.vertices)).closest(test).distance


def searched_radii(model, x, rng, rounds=40, count=1000):
    """The nearest point of another class that `predict` alone finds: in a shrinking ball, and near the best so far."""
    radii, (lower, upper) = [], model.map_.bounds
    for point, label in zip(x, model.predict(x), strict=True):
        best = upper - lower + np.abs(point - lower)
        for spread in np.geomspace(2, 1e-3, rounds):
            radius = np.linalg.norm(best)
            ways = rng.normal(size=(count, len(point))) + (np.arange(count) % 2)[:, None] * best / (spread * radius)
            lengths = radius * (1 - min(spread, 1) * rng.random(count) ** 3)
            steps = ways * (lengths / np.linalg.norm(ways, axis=1))[:, None]
            if (other := model.predict(point + steps) != label).any():
                best = steps[other][lengths[other].argmin()]
        radii.append(np.linalg.norm(best))
    return np.array(radii)
