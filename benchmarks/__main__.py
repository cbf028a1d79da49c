"""One subcommand for each study."""

import argparse
import importlib
import warnings
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.harness import Options

STUDIES = {
    "boosting": "LightGBM under a time limit, beside Optuna and FLAML",
    "other_boosters": "the same for XGBoost and CatBoost",
    "million": "the same for LightGBM on a million rows",
    "unknown": "ten parameters of an estimator that atsf knows nothing of, beside TPE",
    "speed": "atsf beside other tuners, for each kind of learner",
    "regret": "the default search beside full cross-validation of the same candidates",
    "memorization": "what the sacrificial objectives buy, and the size of the archive",
    "floors": "whether floors and caps hold on large test sets",
    "estimates": "whether estimates are right and their intervals cover, and calibration",
    "costs": "test cost over cost ratios, beside threshold tuning and multi-objective Optuna",
    "antitraining": "the slides' comparison of strategies, by two protocols",
    "roc": "Fieldsend and Everson's ROC optimisation with subsampled evaluations",
    "automl": "portfolio() beside FLAML and TPOT",
    "working_size": "portfolio() at working size, beside AutoGluon, FLAML and CatBoost",
    "starts": "the settings that portfolio() should try first, from the tuning sets",
    "ensembles": "what ensemble=True gains",
    "clusters": "32 and 128 workers, simulated by fits that sleep, beside RandomizedSearchCV",
    "scaling": "import, cold start, pick, workers, rows, candidates, memory and max_time",
}


def main(argv: list[str] | None = None) -> None:
    """Parse the command line and run one study."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    commands = parser.add_subparsers(dest="study", required=True)
    for name, text in STUDIES.items():
        sub = commands.add_parser(name, help=text, description=text)
        sub.add_argument("--datasets", nargs="+", help="names from data/catalogue.tsv")
        sub.add_argument("--splits", type=int, help="train/test splits of each data set")
        sub.add_argument("--first-split", type=int, default=0, help="tune defaults on splits from 100; report from 0")
        sub.add_argument("--only", nargs="+", default=[], help="run only cases that have each word (a,b means either)")
        sub.add_argument("--redo", action="store_true", help="run the selected cases again even if they are stored")
        sub.add_argument("--report", action="store_true", help="run nothing; write the tables from the published runs")
        sub.add_argument("--quick", action="store_true", help="the smallest size, on generated data")
        sub.add_argument("--out", type=Path, help="folder for runs, tables and figures")
    options = Options(**vars(parser.parse_args(argv)))
    study = importlib.import_module(f"benchmarks.{options.study}")
    with warnings.catch_warnings(), threadpool_limits(1):  # every tuner gets one core
        warnings.simplefilter("ignore")
        study.run(options)


if __name__ == "__main__":
    main()
