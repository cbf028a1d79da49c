"""Study 2: Fieldsend and Everson's ROC optimisation of a small network, from subsampled evaluations."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu
from sklearn.model_selection import train_test_split

from atsf import Archive, RealVector, optimize_roc
from atsf.core.archive import non_dominated
from benchmarks import roc_figures
from benchmarks.harness import Options, mean_and_se
from benchmarks.runs import Case
from benchmarks.splits import Split, dataset

SETS = ["synth.tr", "credit-approval", "chess-krvkp", "statlog-heart"]
SHARES = [0.2, 0.4, 0.6, 0.8, 1.0]
EXACT = "deterministic"
ALPHAS = [0.05, 0.1, 0.35, 0.5]  # beside the paper's 0.2
HIDDEN, BUDGET, STOPS = 10, 200_000, 20


def _data(name: str) -> Split:
    """The paper's sizes: Ripley's own test set, and otherwise a third of the rows."""
    X, y = dataset(name)
    if name == "synth.tr":
        X_test, y_test = dataset("synth.te")
        return Split(*(part.to_numpy() for part in (X, X_test, y, y_test)))
    return Split(*train_test_split(X, y, test_size=1 / 3, stratify=y, random_state=0))


def network(params: dict[str, Any], X: np.ndarray) -> np.ndarray:
    """A layer of tanh units and a logistic output, thresholded at one half."""
    hidden, output = np.split(params["weights"], [-HIDDEN - 1])
    hidden = hidden.reshape(-1, HIDDEN)
    return np.asarray(np.tanh(X @ hidden[:-1] + hidden[-1]) @ output[:-1] + output[-1] > 0)


def _errors(called: np.ndarray, y: np.ndarray) -> np.ndarray:
    """False positive and false negative rates, for each row of predictions."""
    return np.stack([called[..., y == 0].mean(axis=-1), 1 - called[..., y == 1].mean(axis=-1)], axis=-1)


def area(errors: np.ndarray) -> float:
    """The share of the unit square that some classifier dominates: the area under their ROC staircase."""
    false_positives, misses = errors[np.argsort(errors[:, 0])].T
    return float(np.diff(false_positives, append=1) @ (1 - np.minimum.accumulate(misses)))


def _expected_cost(train: np.ndarray, test: np.ndarray) -> float:
    """The test cost of the classifier that training rows choose, averaged over cost ratios, in percent."""
    weights = np.array([np.linspace(0.1, 0.9, 9), np.linspace(0.9, 0.1, 9)])
    return float(100 * (test @ weights)[(train @ weights).argmin(axis=0), np.arange(9)].mean())


def _choices(archive: Archive, data: Split) -> Case:
    """Ways to choose classifiers from the final archive without test rows, and the bound that test rows give."""
    called = [np.array([network(params, X) for params in archive]) for X in (data.X, data.X_test)]
    train, test = _errors(called[0], data.y), _errors(called[1], data.y_test)
    order = np.argsort(train[:, 0] - train[:, 1])  # along the front
    windows = [order[max(i - 3, 0) : i + 4] for i in range(len(order))]
    votes = [np.array([side[window].mean(axis=0) > 0.5 for window in windows]) for side in called]
    return {
        "by sampled rates": _expected_cost(archive.rates, test),
        "by all training rows": _expected_cost(train, test),
        "by a vote of 7 neighbours": _expected_cost(_errors(votes[0], data.y), _errors(votes[1], data.y_test)),
        "by test rows": _expected_cost(test, test),
        "chosen area": area(test[non_dominated(train)]),
    }


def _measure(dataset: str, seed: int, share: float | str, alpha: float, budget: int) -> Case:
    data, seen, last = _data(dataset), {}, [Archive()]
    found: Case = {"train": [], "test": [], "pictures": []}

    def assess(params: dict[str, Any]) -> np.ndarray:
        key = params["weights"].tobytes()
        if key not in seen:
            seen[key] = [_errors(network(params, data.X), data.y), _errors(network(params, data.X_test), data.y_test)]
        return np.array(seen[key])

    def record(archive: Archive) -> None:
        train, test = np.array([assess(params) for params in archive]).swapaxes(0, 1)
        found["train"].append(area(train))
        found["test"].append(area(test))
        if seed == 0 and len(found["test"]) in (1, STOPS):
            found["pictures"].append({"held": archive.rates.tolist(), "train": train.tolist(), "test": test.tolist()})

    def watch(used: int, archive: Archive) -> None:
        last[0] = archive
        while used >= (len(found["test"]) + 1) * budget / STOPS:
            record(archive)

    space = {"weights": RealVector((data.X.shape[1] + 2) * HIDDEN + 1)}
    sampling: Any = {"subsample": None, "race": None} if share == EXACT else {"subsample": share, "race": 1 - alpha}
    optimize_roc(network, space, data.X, data.y, max_samples=budget, callback=watch, random_state=seed, **sampling)
    while len(found["test"]) < STOPS:  # the last sample did not quite reach the budget
        record(last[0])
    return found | _choices(last[0], data) | {"size": len(last[0])}


def _by_share(runs: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    table = []
    for name, ours in runs.groupby("dataset", sort=False):
        exact = ours[ours.share == EXACT]
        for share, group in ours.groupby("share", sort=False):
            line = {"data": name, "sample": str(share), "runs": len(group)}
            for side in ("train", "test"):
                areas, theirs = np.array(list(group[side])), np.array(list(exact[side]))
                for label, stop in {"early": STOPS // 10 - 1, "final": -1}.items():
                    p = mannwhitneyu(areas[:, stop], theirs[:, stop]).pvalue
                    line[f"{label} {side} AUC"] = f"{areas[:, stop].mean():.3f}" + f" (p={p:.1g})" * (share != EXACT)
            reached = rows[areas.mean(axis=0) >= theirs[:, -1].mean()]
            when = f"{reached[0]:,}" if len(reached) else "never"
            line["rows to reach the deterministic final test AUC"] = when * (share != EXACT)
            table.append(line | {"test AUC of the training front": f"{group['chosen area'].mean():.3f}"})
    return pd.DataFrame(table)


def _by_alpha(runs: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "data": name,
            "alpha": str(alpha),
            "runs": len(g),
            "archive size": g["size"].mean(),
            "early training AUC": f"{np.mean([a[STOPS // 10 - 1] for a in g.train]):.3f}",
            "final training AUC": f"{np.mean([a[-1] for a in g.train]):.3f}",
            "final test AUC": f"{np.mean([a[-1] for a in g.test]):.3f}",
            "test cost, chosen on training rows": g["by all training rows"].mean(),
        }
        for (name, alpha), g in runs.groupby(["dataset", "alpha"])
    )


def _by_choice(runs: pd.DataFrame) -> pd.DataFrame:
    rules = [column for column in runs if column.startswith("by ")]
    groups = runs.astype({"share": str}).groupby(["dataset", "share"], sort=False)
    gain = groups.apply(lambda g: mean_and_se(g["by a vote of 7 neighbours"] - g["by all training rows"]))
    return groups[rules].mean().assign(**{"vote minus training rows": gain}).reset_index()


def run(options: Options) -> None:
    """Twenty runs of each optimiser on each set."""
    budget = BUDGET // 40 if options.quick else BUDGET
    cases = [c | {"share": s, "alpha": 0.2, "budget": budget} for c in options.grid(SETS, 20) for s in (*SHARES, EXACT)]
    cases += [c | {"share": 0.2, "alpha": a, "budget": budget} for c in options.grid(SETS, 10) for a in ALPHAS]
    runs, rows = options.measure(cases, _measure), np.arange(1, STOPS + 1) * budget // STOPS
    paper = runs[runs.alpha == 0.2]
    roc_figures.draw(paper, rows, options)
    options.write(
        {
            f"AUC after {rows[STOPS // 10 - 1]:,} rows (early) and {budget:,} (final), with Mann-Whitney's p against "
            "the deterministic archive": _by_share(paper, rows),
            "The effect of alpha, with samples of 20%": _by_alpha(runs[runs.share == 0.2]),
            "Test cost in percent of each way to choose members": _by_choice(paper[paper.share.isin([0.2, EXACT])]),
        }
    )
