"""A clinical model with repeated measurements: find 90% of the cases, and give each patient a risk."""

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from atsf import ATSFSearchCV, Goal, default_space

rng = np.random.default_rng(0)
patient = np.repeat(np.arange(2400), 3)  # three visits each
traits = rng.normal(size=(2400, 8))
ill = traits[:, 0] + traits[:, 1] * traits[:, 2] + rng.logistic(size=2400) / 2 > 0.8
X, y, seen = traits[patient] + 0.3 * rng.normal(size=(7200, 8)), ill[patient], patient < 400

model = make_pipeline(StandardScaler(), SVC())
search = ATSFSearchCV(model, default_space(model), goal=Goal(min_sensitivity=0.9), calibrate=True, random_state=0)
search.set_params(cv=StratifiedGroupKFold()).fit(X[seen], y[seen], groups=patient[seen])  # a patient stays in one fold
print(search.summary())

called, risk = search.predict(X[~seen]), search.predict_proba(X[~seen])[:, 1]
print(f"\nNew patients: sensitivity {called[y[~seen]].mean():.3f}, specificity {1 - called[~y[~seen]].mean():.3f}")
print(f"Their mean risk is {risk.mean():.3f}, and {y[~seen].mean():.3f} are ill.")
search.best_member_.plot_calibration().figure.savefig("calibration.png")
