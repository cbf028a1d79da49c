"""The targets: what kind of problem they make, and which class is positive."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.multiclass import type_of_target

from atsf.core.goal import Goal


@dataclass(frozen=True)
class Classes:
    """Class labels in the order of their numbers. With two, the positive class comes second."""

    labels: np.ndarray
    stated: bool  # whether the positive class is the user's, or beyond doubt
    chosen: int | None = None  # the number of the positive class, among more than two

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def positive(self) -> Any:
        """The positive class's label."""
        return self.labels.tolist()[1 if self.chosen is None else self.chosen]

    @property
    def has_sides(self) -> bool:
        """Whether there is a positive class."""
        return len(self) == 2 or self.chosen is not None

    @property
    def flipped(self) -> bool:
        """Whether the positive class sorts first, so that scikit-learn's scores point away from it."""
        return len(self) == 2 and bool(self.labels[1] < self.labels[0])

    def encode(self, labels: Any) -> np.ndarray:
        """The number of each label."""
        labels = np.asarray(labels).reshape(-1)
        if len(self) == 2:
            return np.asarray(labels == self.labels[1]).view(np.uint8)
        return np.searchsorted(self.labels, labels).astype(np.min_scalar_type(len(self)))

    def encode_answers(self, predicted: Any, truth: np.ndarray) -> tuple[np.ndarray, bool]:
        """The numbers of predicted labels, and whether all are classes. One that is not counts as a wrong class.

        Some classifiers give another label to a row that they decline to classify.
        """
        predicted = np.asarray(predicted).reshape(truth.shape)
        codes, known = np.zeros(truth.shape, truth.dtype), np.zeros(truth.shape, dtype=bool)
        if predicted.dtype == self.labels.dtype != object:  # then they can be sorted among the labels
            codes = np.minimum(self.encode(predicted), len(self) - 1)
            known = self.labels[codes] == predicted
        else:
            for code, label in enumerate(self.labels):
                ours = predicted == label
                codes[ours], known = code, known | ours
        if known.all():
            return codes, True
        return np.where(known, codes, truth == 0).astype(truth.dtype), False

    def require_positive(self, what: str, among_many: bool = False) -> None:
        """Refuse something one-sided unless it is clear which class it is about."""
        labels = sorted(self.labels.tolist())
        if len(self) != 2 and not among_many:
            raise ValueError(
                f"{what} needs two classes, but y has {len(self)}: {labels}. Use an averaged metric such as "
                "'f1_macro', or for one class among many, pos_label with a goal such as Goal(maximize='f1')."
            )
        if not self.stated:
            cause = "depends on which class is positive" if len(self) == 2 else "needs two classes, or one among many"
            raise ValueError(f"{what} {cause}. Pass pos_label, one of the classes {labels}.")


def find_classes(y: np.ndarray, pos_label: Any) -> Classes:
    """Check a vector of labels, and settle the positive class."""
    if y.dtype.kind in "Of" and any(v is None or str(v) in ("nan", "<NA>") for v in set(y.tolist())):
        raise ValueError("y contains NaN or another missing label. Drop those rows, or label them.")
    if y.dtype.kind not in "biu" and (kind := type_of_target(y, "y")) not in ("binary", "multiclass"):
        raise ValueError(f"Unknown label type: {kind}. A classifier needs classes in y; for numbers, use a regressor.")
    labels, counts = np.unique(y, return_counts=True)
    listed = labels.tolist()
    if len(labels) < 2:
        raise ValueError(f"y has only one class, {listed}, in {len(y)} sample(s). A classifier needs at least two.")
    if pos_label is not None and pos_label not in listed:
        raise ValueError(f"pos_label={pos_label!r} must be one of the classes, but y has the classes {listed}.")
    if len(labels) > 2:
        return Classes(labels, pos_label is not None, None if pos_label is None else listed.index(pos_label))
    if pos_label is None and listed in ([0, 1], [-1, 1]):
        pos_label = 1
    first_is_positive = counts[0] < counts[1] if pos_label is None else pos_label == listed[0]
    return Classes(labels[::-1] if first_is_positive else labels, stated=pos_label is not None)


def require_classes(goal: Goal, classes: Classes | None) -> None:
    """Refuse a goal that these targets give no meaning to."""
    if goal.one_sided and classes is None:
        raise ValueError(f"{goal!r} needs a classifier and one column of labels. Use scoring= for other targets.")
    averaged = len(classes or ()) > 2 and not (goal.floors or goal.has_costs)
    if goal.one_sided and classes and not averaged:
        classes.require_positive(repr(goal), among_many=True)


@dataclass(frozen=True)
class Target:
    """``values`` holds class numbers or real targets. It is None for several outputs, or for no labels."""

    values: np.ndarray | None
    classes: Classes | None
    regression: bool

    @classmethod
    def of(cls, y: Any, estimator_type: str | None, pos_label: Any) -> Target:
        """Read ``y`` as an estimator of the given type would."""
        regression = estimator_type == "regressor"
        supervised = regression or estimator_type == "classifier"
        if supervised and y is None:
            raise ValueError(f"A {estimator_type} requires y to be passed, but the target y is None.")
        array = np.asarray(y if supervised else None)
        single = array.ndim == 1 or array.shape[1:] == (1,)
        if single and not regression:
            classes = find_classes(array.reshape(-1), pos_label)
            return cls(classes.encode(array), classes, regression)
        if pos_label is not None:
            raise ValueError(f"pos_label={pos_label!r} needs a classifier and one column of labels. Leave it out.")
        values = check_array(y, ensure_2d=False, dtype=float, input_name="y").reshape(-1) if single else None
        return cls(values, None, regression)

    @property
    def n_classes(self) -> int:
        """The number of classes, or 0 if there are none."""
        return len(self.classes or ())

    @property
    def positive(self) -> int | None:
        """The number of the positive class, if it is one among more than two."""
        return self.classes.chosen if self.classes else None

    @property
    def has_sides(self) -> bool:
        """Whether there is a positive class."""
        return self.classes is not None and self.classes.has_sides
