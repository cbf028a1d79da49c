"""A credit model: a missed bad loan costs as much as five good ones refused, and refusals must be even by sex."""

import numpy as np
import pandas as pd

from atsf import ATSFSearchCV, Goal, portfolio

rng, n = np.random.default_rng(0), 6500
sex = rng.choice(["female", "male"], n)
loans = pd.DataFrame(
    {
        "income": rng.lognormal(10 + 0.2 * (sex == "male"), 0.5),
        "home": rng.choice(["owned", "rented", "with parents"], n),
        "late before": rng.random(n) < 0.2,
    }
)
risk = 2 * loans["late before"] + (loans["home"] == "rented") - 2 * np.log(loans["income"] / 11000)
y = np.where(risk + rng.logistic(size=n) > 0, "bad", "good")
loans.loc[rng.random(n) < 0.1, "income"] = np.nan

goal = Goal(fn_cost=5, at_most={"demographic_parity_difference": 0.06})
search = ATSFSearchCV(*portfolio(), goal=goal, pos_label="bad", n_iter=6, random_state=0)
search.fit(loans[:1500], y[:1500], sensitive_features=sex[:1500])  # the model itself never sees sex
print(search.summary())
print(f"\nWith no cap, the search would have scored a cost of {search.front_.pick(fn_cost=5).metrics['cost']:.3f}.")

refused, bad = search.predict(loans[1500:]) == "bad", y[1500:] == "bad"
print(f"Cost for each new loan: {np.mean(5 * (bad & ~refused) + (refused & ~bad)):.3f}")
print("Share refused:", pd.Series(refused).groupby(sex[1500:]).mean().round(3).to_dict())
