"""A forecast: tomorrow's demand from the last week's, with an interval for the error over the next period."""

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import TimeSeriesSplit

from atsf import ATSFSearchCV, default_space

rng, days = np.random.default_rng(0), pd.date_range("2021-01-01", periods=1200)
unrest = np.repeat(rng.lognormal(1.5, 0.2, 20), 60)  # calm months and rough ones
demand = pd.Series(
    100 + 20 * np.sin(np.arange(1200) / 58) - 30 * (days.day_of_week > 4) + unrest * rng.normal(size=1200)
)
X = pd.DataFrame({f"{lag} days ago": demand.shift(lag) for lag in (1, 2, 7)} | {"weekday": days.day_of_week})[7:]
y = demand[7:]

model, cv = ExtraTreesRegressor(), TimeSeriesSplit(6, test_size=90)
search = ATSFSearchCV(model, default_space(model), scoring="neg_mean_absolute_error", cv=cv, n_iter=20, random_state=0)
print(search.fit(X[:-90], y[:-90]).summary())
print(f"\nThe next 90 days have a mean absolute error of {-search.score(X[-90:], y[-90:]):.3g}.")
