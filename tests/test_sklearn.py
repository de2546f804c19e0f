import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

from beliefnet.sklearn import NetworkClassifier, NetworkDensity, NetworkImputer


@pytest.mark.parametrize("kind", [NetworkClassifier, NetworkImputer, NetworkDensity])
def test_estimator_checks(kind):
    results = check_estimator(kind(), on_fail=None, on_skip=None)
    assert len(results) > 30
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.fixture(scope="module")
def patients():
    rng = np.random.default_rng(0)
    ill = rng.random(400) < 0.4
    whole = pd.DataFrame(
        {
            "test": np.where(ill ^ (rng.random(400) < 0.05), "positive", "negative"),
            "pain": ill ^ (rng.random(400) < 0.1),
            "marker": rng.normal(4 * ill, 1),
        },
        index=range(1000, 1400),
    )
    holed = whole.astype({"pain": object}).mask(rng.random(whole.shape) < 0.15)
    return whole, holed, pd.Series(np.where(ill, "ill", "well"), whole.index, name="state")


def test_grid_search_on_text_and_blanks(patients):
    _, holed, state = patients
    search = GridSearchCV(
        make_pipeline(NetworkClassifier()), {"networkclassifier__ess": [1, 5]}, cv=3
    )
    assert search.fit(holed, state).best_score_ > 0.93
    assert set(search.predict(holed.assign(test="unheard of"))) == {"ill", "well"}


def test_imputer_fills_blanks_and_feeds_a_pipeline(patients):
    whole, holed, state = patients
    filled = NetworkImputer().fit_transform(holed)
    blank = holed["test"].isna()
    assert filled.index.equals(holed.index) and not filled.isna().any(axis=None)
    assert (filled["test"] == whole["test"])[blank].mean() > 0.85
    assert filled["marker"][holed["marker"].notna()].equals(holed["marker"].dropna())
    encoder = make_column_transformer((OneHotEncoder(), ["test", "pain"]), remainder="passthrough")
    pipeline = make_pipeline(NetworkImputer(), encoder, LogisticRegression())
    assert pipeline.fit(holed, state).score(holed, state) > 0.9


def test_density_marks_unusual_rows(patients):
    rows = pd.DataFrame({"test": "positive", "pain": [True, False], "marker": [4.0, -2.0]})
    usual, unusual = NetworkDensity().fit(patients[1]).score_samples(rows)
    assert usual > unusual + 2
