"""A pipeline and a space that choose the model family too."""

from __future__ import annotations

from operator import itemgetter, methodcaller
from typing import Any

from scipy.stats import loguniform
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

from atsf.core.checks import require
from atsf.presets.spaces import default_space

_STEP_NAMES = "functiontransformer-1", "functiontransformer-2", "columntransformer"  # stored checkpoints depend on them


def _preprocessing(regression: bool) -> Pipeline:
    import pandas as pd  # these imports would slow down `import atsf`
    from sklearn.compose import ColumnTransformer, make_column_selector
    from sklearn.impute import SimpleImputer
    from sklearn.model_selection import KFold
    from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder

    def call(method: str, *args: Any, **kwargs: Any) -> FunctionTransformer:
        return FunctionTransformer(methodcaller(method, *args, **kwargs))

    # Straight to text, the category 1 would read "1.0" in any batch that has a missing value.
    text = call("astype", object), call("astype", "string"), call("to_numpy", dtype=object, na_value="(missing)")
    seconds = call("apply", pd.to_datetime, utc=True), call("astype", "datetime64[s, UTC]")  # whatever the unit
    numbers = (
        call("to_numpy", dtype=float, na_value=float("nan")),
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        StandardScaler(),
    )
    # Common levels get a column each. Target encoding keeps the signal of a column with thousands of levels.
    levels = OneHotEncoder(max_categories=10, handle_unknown="infrequent_if_exist", sparse_output=False)
    means = TargetEncoder(target_type="continuous" if regression else "auto")
    takes_splitter = means.get_params().get("shuffle") is not True  # from scikit-learn 1.9
    means.set_params(**{"cv": KFold(5, shuffle=True, random_state=0)} if takes_splitter else {"random_state": 0})
    numeric, dated = ["number", "bool"], ["datetime", "datetimetz"]
    worded = make_column_selector(dtype_exclude=numeric + dated)
    columns = ColumnTransformer(
        [
            ("numbers", make_pipeline(*numbers), make_column_selector(dtype_include=numeric)),
            ("dates", make_pipeline(*seconds, *numbers), make_column_selector(dtype_include=dated)),
            ("levels", make_pipeline(*text, levels), worded),
            ("means", make_pipeline(*text, means, StandardScaler()), worded),
        ]
    )
    # Unlike pd.DataFrame, this refuses a sparse matrix, and names columns that have only numbers.
    frame = FunctionTransformer(feature_names_out="one-to-one").set_output(transform="pandas")
    # That would also relabel a new frame's columns by position, so first pick those of the training frame by name.
    by_name = ColumnTransformer([], remainder=frame, verbose_feature_names_out=False)
    steps = by_name.set_output(transform="pandas"), call("infer_objects"), columns
    return Pipeline(list(zip(_STEP_NAMES, steps, strict=True)))


def reading_any_labels(estimator: Any, X: Any) -> Any:
    """A portfolio's pipeline, made to read this frame's columns by label. Any other estimator is left as it is.

    scikit-learn goes by position unless labels are strings. So where they are numbers, dates or tuples, a step that
    picks them comes first.
    """
    labels = getattr(X, "columns", ())
    if all(isinstance(label, str) for label in labels) or not isinstance(estimator, Pipeline):
        return estimator
    import pandas as pd
    from sklearn.preprocessing import FunctionTransformer

    name = f"prepare__{_STEP_NAMES[0]}"
    if getattr(by_name := estimator.get_params().get(name), "transformers", None) != []:
        return estimator
    picking = pd.DataFrame, itemgetter(list(labels))
    return clone(estimator).set_params(**{name: make_pipeline(*map(FunctionTransformer, picking), clone(by_name))})


def _families(regression: bool) -> list[Any]:
    from sklearn import ensemble, linear_model, neighbors, svm
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.preprocessing import StandardScaler

    if regression:
        return [
            linear_model.Ridge(),
            TransformedTargetRegressor(svm.SVR(), transformer=StandardScaler()),
            neighbors.KNeighborsRegressor(),
            ensemble.ExtraTreesRegressor(),
            ensemble.HistGradientBoostingRegressor(),
        ]
    return [
        linear_model.LogisticRegression(max_iter=1000),
        svm.SVC(),
        neighbors.KNeighborsClassifier(),
        ensemble.ExtraTreesClassifier(),
        ensemble.HistGradientBoostingClassifier(),
    ]


def _branch(model: Any) -> dict[str, Any]:
    inner = getattr(model, "regressor", model)
    space = default_space(inner)
    if "gamma" in space:  # standardised columns make the far ends useless, and slow
        space |= {"C": loguniform(0.1, 100), "gamma": loguniform(1e-3, 0.5)}
    prefix = "model__" if inner is model else "model__regressor__"
    return {"model": [model]} | {prefix + name: source for name, source in space.items()}


def portfolio(task: str = "classification") -> tuple[Pipeline, list[dict[str, Any]]]:
    """A pipeline, and a space across linear models, SVMs, k-NN, forests and boosting.

    The pipeline takes an array or a frame with numbers, text, categories, booleans and missing values, and levels
    first seen at prediction. It is made of scikit-learn and pandas alone.

    Parameters
    ----------
    task : {"classification", "regression"}, default="classification"

    Examples
    --------
    >>> from atsf import ATSFSearchCV
    >>> search = ATSFSearchCV(*portfolio(), max_time=30, ensemble=True)
    """
    require(task in ("classification", "regression"), "task", task, "'classification' or 'regression'")
    models = _families(task == "regression")
    pipeline = Pipeline([("prepare", _preprocessing(task == "regression")), ("model", clone(models[0]))])
    return pipeline, [_branch(model) for model in models]
