"""The boosting study for XGBoost and CatBoost, each on half of its sets."""

from benchmarks.boosting import compare
from benchmarks.harness import Options


def run(options: Options) -> None:
    """They take alternate sets."""
    compare(options, {"xgboost": slice(0, None, 2), "catboost": slice(1, None, 2)})
