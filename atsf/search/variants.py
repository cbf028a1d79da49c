"""The estimators that a space can make, and the check of its parameters' names."""

import difflib
import inspect
import re
from typing import Any

from sklearn.base import clone

from atsf.core.checks import unknown
from atsf.core.dimensions import Dimension, Quantiles, Vector
from atsf.core.space import Space
from atsf.core.values import holds_estimator, is_estimator
from atsf.fitters.registry import fitter_for
from atsf.problem.builder import Builder

_SIMILAR = 0.85  # difflib's ratio between names of ten letters that differ by one or two


def find_variants(builder: Builder, space: Space) -> list[Any]:
    """The estimator with each part that the space can swap in. Refuses a parameter that none of them has."""
    found = []
    for branch in space.branches:
        examples = {dim.name: dim.examples() for dim in branch if not isinstance(dim, Quantiles | Vector)}
        swapped = {name: values for name, values in examples.items() if any(map(holds_estimator, values))}
        _require_names([dim for dim in branch if dim.name in swapped and "__" not in dim.name], [builder.estimator])
        first = {name: values[0] for name, values in swapped.items()}
        swaps = [first | {name: value} for name, values in swapped.items() for value in values]
        built = [variant for swap in swaps if (variant := _built(builder, swap)) is not None] or [builder.estimator]
        _require_names(branch, built)
        found += built
    return found


def _built(builder: Builder, params: dict[str, Any]) -> Any:
    try:
        return builder.build(params)
    except ValueError, AttributeError, TypeError:  # a name that this variant lacks; another may have it
        return None


def _require_names(dimensions: list[Dimension], variants: list[Any]) -> None:
    listed = [variant.get_params() for variant in variants]
    names = {name for params in listed for name in params}
    for dim in dimensions:
        if dim.name not in names:
            hints = set(names)
            if not any(_takes(variant, params, dim, hints) for variant, params in zip(variants, listed, strict=True)):
                raise unknown(f"a parameter of {type(variants[0]).__name__}", dim.name, hints)


def _takes(variant: Any, listed: dict[str, Any], dim: Dimension, hints: set[str]) -> bool:
    """Whether an estimator takes a parameter that ``get_params`` omits. Adds the names that it knows to ``hints``.

    Some estimators accept any name and ignore the wrong ones, so a name that is nearly a known one counts as a typo.
    """
    path = max(
        (name for name in listed if dim.name.startswith(f"{name}__") and is_estimator(listed[name])),
        key=len,
        default="",
    )
    owner, prefix = (listed[path], f"{path}__") if path else (variant, "")
    name, complete = dim.name.removeprefix(prefix), fitter_for(owner).parameter_names(owner)
    known = {*owner.get_params(), *(complete or _named_arguments(owner))}
    hints.update(prefix + other for other in known)
    if name not in known and (complete is not None or _is_typo(name, known)):
        return False
    try:
        clone(variant).set_params(**{dim.name: clone(dim.examples()[0], safe=False)})
    except ValueError, AttributeError, TypeError, KeyError:
        return False
    return True


def _named_arguments(estimator: Any) -> list[str]:
    arguments = inspect.signature(type(estimator)).parameters.values()
    return [argument.name for argument in arguments if argument.kind != argument.VAR_KEYWORD]


def _is_typo(name: str, known: set[str]) -> bool:
    """Numbered names, such as ``layer2_units`` beside ``layer1_units``, are no typos."""
    near = difflib.get_close_matches(name, known, cutoff=_SIMILAR)
    return bool(near) and re.sub(r"\d", "", name) not in {re.sub(r"\d", "", other) for other in near}
