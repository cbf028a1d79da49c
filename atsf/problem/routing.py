"""Where the keyword arguments of ``fit`` go: to the estimator, the splitter and each scorer."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import MetadataRequest, MetadataRouter, MethodMapping, process_routing

from atsf.problem.builder import last_step_path
from atsf.problem.scoring import Metric, Scoring, scorer_specs


class Routed(NamedTuple):
    """Keyword arguments for each receiver."""

    fit: dict[str, Any]
    split: dict[str, Any]
    score: dict[str, dict[str, Any]]  # by the scorer's name
    hooks: tuple[dict[str, Any], ...]  # for callbacks, when a task begins and when it ends
    sensitive: Any = None  # ``sensitive_features``, which only the search itself reads
    plain_weights: Any = None  # what was passed as ``sample_weight``, by which a calibration weighs its rows
    given: dict[str, Any] | None = None  # all of them, before any alias is resolved; None without routing

    @property
    def weights(self) -> Any:
        """The ``sample_weight`` that any of ``scoring`` gets."""
        return next((params["sample_weight"] for params in self.score.values() if "sample_weight" in params), None)

    @property
    def only_weighs(self) -> bool:
        """Whether the estimator's ``fit`` gets nothing but weights, and so no validation set."""
        return all(name.endswith("sample_weight") for name in self.fit)

    def for_model(self, model: Any) -> dict[str, Any]:
        """The arguments for the ``fit`` of a final model, which may wrap the estimator."""
        if self.given is None:
            return self.fit
        routes = MetadataRouter(owner=model).add(
            model=model, method_mapping=MethodMapping().add(caller="fit", callee="fit")
        )
        return dict(routes.route_params(caller="fit", params=self.given).model.fit)

    def for_objective(self, metric: Metric) -> dict[str, Any]:
        """An objective is weighted if any of ``scoring`` is."""
        return {"sample_weight": self.weights} if self.weights is not None and metric.takes_weights else {}


def routing_enabled() -> bool:
    """Whether scikit-learn's metadata routing is on."""
    return bool(get_config()["enable_metadata_routing"])


def router(search: Any) -> MetadataRouter:
    """The search's metadata router."""
    own = MetadataRequest(owner=search)
    own.fit.add_request(param="sensitive_features", alias=True)
    routes = MetadataRouter(owner=search).add_self_request(own)
    routes.add(estimator=search.estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit"))
    routes.add(splitter=search.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
    for name, spec in (scorer_specs(search.scoring) or {"score": search.scoring}).items():
        scorer = check_scoring(search.estimator, "recall" if spec in ("sensitivity", "specificity") else spec)
        mapping = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
        routes.add(**{f"scorer_{name}": scorer}, method_mapping=mapping)
    return search._add_callback_routing(routes)  # callbacks ask for metadata too


def with_own_score(scoring: Scoring, search: Any, routed: Routed) -> Scoring:
    """Fall back on the estimator's ``score`` if more than weights is routed to it, as only it knows what that means."""
    if search.scoring is None and routed.score["score"].keys() - {"sample_weight"}:
        return replace(scoring, scorers={"score": Metric("score", check_scoring(search.estimator))})
    return scoring


def score_params(search: Any, name: str, params: dict[str, Any]) -> dict[str, Any]:
    """The arguments of ``search.score`` that go to one scorer."""
    if not params:
        return {}
    if not routing_enabled():
        raise ValueError(f"score() takes {list(params)} only with sklearn.set_config(enable_metadata_routing=True).")
    return dict(process_routing(search, "score", **params)[f"scorer_{name}"].score)


def route(search: Any, scoring: Scoring, params: dict[str, Any]) -> Routed:
    """Share out the arguments of ``search.fit`` as GridSearchCV does."""
    sensitive = (params := dict(params)).pop("sensitive_features", None)
    weights = {} if (plain := params.get("sample_weight")) is None else {"sample_weight": plain}
    hooks = weights, weights
    if routing_enabled() and params:
        routed = process_routing(search, "fit", **params)
        scores = {name: dict(routed[f"scorer_{name}"].score) for name in scoring.scorers}
        if "callback" in routed:
            hooks = dict(routed.callback.on_fit_task_begin), dict(routed.callback.on_fit_task_end)
        return Routed(dict(routed.estimator.fit), dict(routed.splitter.split), scores, hooks, sensitive, plain, params)
    fit = {name: value for name, value in params.items() if name != "groups"}
    if "sample_weight" in fit:  # a pipeline would refuse it, so it goes to the last step
        fit.setdefault(last_step_path(search.estimator) + "sample_weight", fit.pop("sample_weight"))
    scores = {name: {} for name in scoring.scorers}
    if weights:
        for name, metric in scoring.scorers.items():
            if metric.takes_weights:
                scores[name] = weights
            else:
                warnings.warn(
                    f"The scorer {metric.scorer!r} takes no sample_weight: it scores unweighted.", stacklevel=4
                )
    return Routed(fit, {"groups": params["groups"]} if "groups" in params else {}, scores, hooks, sensitive, plain)
