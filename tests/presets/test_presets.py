import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import ParameterSampler
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils import all_estimators
from xgboost import XGBClassifier, XGBRegressor

from atsf import ATSFSearchCV, default_space
from tests.helpers import Spy


def known_estimators():
    for _, kind in all_estimators(["classifier", "regressor"]):
        try:
            default_space(kind())
        except TypeError, ValueError, FutureWarning:
            continue
        yield kind()


KNOWN = [*known_estimators(), SVC(kernel="poly"), LGBMClassifier(verbose=-1), LGBMRegressor(verbose=-1)]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", [*KNOWN, XGBClassifier(), XGBRegressor()], ids=lambda model: type(model).__name__)
def test_a_default_space_holds_settings_that_the_estimator_takes(binary, model):
    X, y = abs(binary[0][:60]), binary[1][:60]
    for params in ParameterSampler(default_space(model), 1, random_state=0):
        assert params.keys() <= model.get_params().keys()
        assert np.isfinite(clone(model).set_params(**params).fit(X, y).score(X, y))


def test_default_spaces_follow_pipelines_and_refuse_the_unknown():
    assert len(KNOWN) > 30
    assert set(default_space(make_pipeline(make_pipeline(StandardScaler(), SVC())))) == {
        "pipeline__svc__C",
        "pipeline__svc__gamma",
    }
    with pytest.raises(ValueError, match=r"no default space for Spy.*\{'act': \[first, second\]\}"):
        default_space(Spy())


def test_default_spaces_look_through_wrappers_and_know_tf_idf():
    texts, y = [f"{word} thing number {i}" for i, word in enumerate(["good", "bad"] * 20)], np.arange(40) % 2
    model = make_pipeline(TfidfVectorizer(), CalibratedClassifierCV(LinearSVC(), cv=2))
    space = default_space(model)
    assert {"calibratedclassifiercv__estimator__C", "tfidfvectorizer__ngram_range"} < space.keys()
    assert ATSFSearchCV(model, space, n_iter=3, cv=2, random_state=0).fit(texts, y).score(texts, y) == 1
    assert list(default_space(TransformedTargetRegressor(Ridge()))) == ["regressor__alpha"]
    model = make_pipeline(make_column_transformer((TfidfVectorizer(analyzer="char"), "text")), Ridge())
    assert {name.rpartition("__")[2] for name in default_space(model)} == {"min_df", "sublinear_tf", "alpha"}
    assert default_space(model).keys() <= model.get_params().keys()
