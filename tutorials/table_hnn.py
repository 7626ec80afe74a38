# %% [markdown]
# # A Homological Neural Network for a table
# Rent depends on the area times the price of the district, and on the floor where there is no lift.
# The columns are independent, so correlations cannot tell which of them belong together.

# %%
import numpy as np
import pandas as pd

import simplexnet as sn

rng = np.random.default_rng(0)
flats = pd.DataFrame(
    {
        "area": rng.lognormal(4, 0.4, 1200),
        "district": rng.choice(["centre", "harbour", "suburb"], 1200),
        "floor": rng.integers(0, 8, 1200),
        "lift": rng.random(1200) < 0.5,
        "age": np.where(rng.random(1200) < 0.1, np.nan, rng.uniform(0, 100, 1200)),
        "door": rng.integers(1, 200, 1200),
    }
)
price = flats["district"].map({"centre": 22, "harbour": 16, "suburb": 9})
rent = flats["area"] * price - 60 * flats["floor"] * ~flats["lift"] + rng.normal(0, 30, 1200)

# %% Fit the raw frame. Two networks are enough here; the default is six.
model = sn.HNNRegressor(n_members=2).fit(flats[:900], rent[:900])
score = model.score(flats[900:], rent[900:])
print(f"R2 on new flats: {score:.3f}")
assert score > 0.97

# %% Ask what mattered: columns, then pairs that act together.
print(model.importances(flats))
pairs = model.importances(flats, dim=1, top=2)
print(pairs)
assert list(pairs.index) == [("area", "district"), ("floor", "lift")]

# %% Save it, and export it with its preprocessing.
sn.save(model, "rent.npz")
assert np.array_equal(sn.load_model("rent.npz").predict(flats), model.predict(flats))
sn.export(model, "rent.onnx")
