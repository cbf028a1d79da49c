"""atsf beside other tuners: the same space, folds, number of candidates and core, refit included."""

from collections.abc import Iterator
from typing import NamedTuple

from benchmarks import speed_report
from benchmarks.harness import Options
from benchmarks.runs import Case
from benchmarks.suite import REPORT
from benchmarks.timing import measure

_CLASSES, _NUMBERS = [*REPORT.two_classes, *REPORT.more_classes], REPORT.numbers
_EVERY = ["mlc_churn", "diamonds", "spambase", *sorted({*_CLASSES, *_NUMBERS} - {"mlc_churn", "diamonds", "spambase"})]
_LARGE_CLASSES, _LARGE_NUMBERS = ["adult_test", "nassCDS", "letter"], ["diamonds", "rwm5yr"]
_LARGE = ["adult_test", "diamonds", "nassCDS", "letter"]
_QUICK_PEERS, _SLOW_PEERS = ("halving", "optuna"), ("flaml", "genetic")


class Row(NamedTuple):
    """A row of the table, and how much of each peer two cores can afford for it."""

    learner: str
    rows: int
    datasets: list[str]
    splits: int = 1
    peers: tuple[str, ...] = ("random", *_QUICK_PEERS)  # these run in full
    peers_on: int | None = None  # the first so many of the sets
    once: tuple[str, ...] = ()  # and these on the first split of the first set
    sample: int = 0  # the fits of random search that are timed, where it does not run in full


_TREE_ENSEMBLES = ("forest", "extra trees", "gradient boosting")
_LINEAR = ("random", *_QUICK_PEERS, "path")
PLAN = [
    Row("svm", 500, _CLASSES, 2, once=_SLOW_PEERS),
    Row("svr", 500, _NUMBERS, 3, once=_SLOW_PEERS),
    *(Row(name, 500, _EVERY, 2, once=_SLOW_PEERS) for name in ("knn", "tree")),
    Row("plain logistic", 500, _CLASSES, 2, _LINEAR, once=_SLOW_PEERS),
    Row("ridge", 500, _NUMBERS, 3, (*_LINEAR, "leave_one_out"), once=_SLOW_PEERS),
    Row("lasso", 500, _NUMBERS, 3, _LINEAR, once=_SLOW_PEERS),
    *(Row(name, 500, _EVERY, peers_on=3, once=("flaml",), sample=20) for name in _TREE_ENSEMBLES),
    Row("plain logistic", 10_000, _LARGE_CLASSES, peers=("halving", "path"), sample=30),
    Row("ridge", 10_000, _LARGE_NUMBERS, 2, (*_LINEAR, "leave_one_out")),
    Row("lasso", 10_000, _LARGE_NUMBERS, 2, _LINEAR),
    Row("tree", 10_000, _LARGE),
    Row("knn", 10_000, _LARGE, peers=("halving",), once=("optuna",), sample=30),
    Row("svm", 10_000, _LARGE_CLASSES, peers=("halving",), peers_on=2, sample=15),
    Row("svr", 10_000, _LARGE_NUMBERS, peers=("halving",), sample=15),
    *(Row(name, 10_000, _LARGE[:3], peers=("halving",), peers_on=2, sample=15) for name in _TREE_ENSEMBLES),
    *(
        Row(name, rows, [shape], peers=("path",) * (name == "plain logistic"), sample=15)
        for shape, rows in (("wide", 500), ("sparse", 2000))
        for name in ("svm", "knn", "tree", "forest", "plain logistic")
    ),
    Row("text", 1200, ["documents"]),
    *(Row(name, 500, _CLASSES[2:5]) for name in ("lightgbm", "xgboost", "boosting", "mlp")),
]


def _cases(options: Options, row: Row) -> Iterator[Case]:
    for case in options.grid(row.datasets, row.splits):
        place = row.datasets.index(case["dataset"]) if case["dataset"] in row.datasets else 0
        peers = row.peers if place < (row.peers_on or len(row.datasets)) else ()
        peers += row.once if (place, case["seed"]) == (0, options.first_split) else ()
        case = {"learner": row.learner, "rows": row.rows, **case}
        yield from (case | {"tuner": tuner} for tuner in ("atsf", *peers))
        if "random" not in peers:
            yield case | {"tuner": "random", "sample": row.sample}


def run(options: Options) -> None:
    """Time the tuners on every row of the plan, one after another on each split."""
    if options.quick:
        case = {"learner": "text", "rows": 60, "dataset": "documents", "seed": 0}
        cases = [case | {"tuner": "atsf"}, case | {"tuner": "random", "sample": 5}]
    else:
        cases = [case for row in PLAN for case in _cases(options, row)]
    options.write(speed_report.tables(options.measure(cases, measure)))
