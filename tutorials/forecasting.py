# %% [markdown]
# # Forecasting many series at once
# Six shops have a weekly pattern and share the weather, which reaches the three inland ones two days later.

# %%
import numpy as np
import pandas as pd

import simplexnet as sn

rng = np.random.default_rng(0)
days = pd.date_range("2023-01-02", periods=700, name="day")
weather = rng.normal(size=702)
week = 100 + 20 * rng.normal(size=(7, 6))
felt = np.stack([weather[2:]] * 3 + [weather[:-2]] * 3, axis=1)
shops = ["pier", "beach", "harbour", "market", "station", "hill"]
sales = pd.DataFrame(week[days.day_of_week] + 10 * felt + rng.normal(0, 2, (700, 6)), days, shops)
sales = sales.drop(days[[100, 101]])  # Two days were never recorded.

# %% Train on 60% of the days, select on 20%, and score on the last 20% beside two forecasts with no model.
model = sn.HNNForecaster(horizon=[1, 2], window=28, max_epochs=3)
result = model.backtest(sales)
print(result, model.notes_, model.parts_, sep="\n")
rse = result.scores.groupby("forecast")["rse"].mean()
assert model.season_ == 7
assert rse["model"] < 0.7 * rse["seasonal"] < rse["last value"]

# %% The coast cannot know its weather, but it tells the inland shops theirs.
misses = (result.predictions["model"][:, 1] - result.actual).std(axis=0)
assert misses[3:].max() < 0.5 * misses[:3].min()
sn.plot(result, path="backtest.png")

# %% Go on training with the latest days, and look beyond them.
future = model.update(sales).forecast(sales)
print(future.round(1))
assert list(future.index) == list(pd.date_range("2024-12-02", periods=2))

# %% Keep the model.
sn.save(model, "shops.npz")
assert sn.load_model("shops.npz").forecast(sales).equals(future)
