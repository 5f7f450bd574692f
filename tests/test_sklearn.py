import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from joblib import parallel_config
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted

import cardioprob as cp
from cardioprob.sklearn import Classifier, Regressor


@pytest.mark.filterwarnings("ignore:.C. was deprecated")
def test_the_classifier_equals_logistic_regression_on_arrays(hf):
    x, y, w = (
        hf[["age", "sodium"]].to_numpy(float),
        np.where(hf.death, "dead", "alive"),
        hf.anaemia + 1,
    )
    classifier = clone(Classifier(cp.Logit("y ~ x0 + x1"))).fit(x, y, w)
    reference_classifier = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10).fit(
        x, y, w
    )
    assert list(classifier.classes_) == list(reference_classifier.classes_)
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(classifier)).predict_proba(x),
        reference_classifier.predict_proba(x),
        rtol=1e-6,
    )
    assert (classifier.predict(x) == reference_classifier.predict(x)).all()


def test_columns_follow_the_classes_when_the_event_sorts_first(hf):
    classifier = Classifier(cp.Logit("y ~ age", event=1)).fit(hf, 2 - hf.death)
    assert list(classifier.classes_) == [1, 2]
    assert classifier.predict_proba(hf)[:, 0].mean() == pytest.approx(hf.death.mean())


def test_grid_search_sets_model_options():
    data = cp.datasets.simulated_syntax()
    search = GridSearchCV(
        Regressor(cp.IPA("y ~ age + map + bsa")), {"model__ridge": [1e6, 0.1]}, cv=3
    )
    assert search.fit(data, data.syntax).best_estimator_.model.ridge == 0.1


def test_count_model_works_in_a_pipeline(cad):
    pipeline = make_pipeline(
        SimpleImputer().set_output(transform="pandas"),
        Classifier(cp.TZIDP("y ~ age + sbp + asymptomatic")),
    )
    scores = cross_val_score(
        pipeline, cad[["age", "sbp", "asymptomatic"]], cad.vessels, scoring="neg_log_loss", cv=3
    )
    assert scores.mean() > -np.log(4)
    with pytest.raises(cp.DataError, match="missing value"):
        Classifier(cp.Ordinal("y ~ sbp")).fit(cad, cad.vessels).predict(cad)


GRADES = ["none", "mild", "moderate", "severe"]


@pytest.fixture(scope="module", params=["event", "order", "counts"])
def recoding_case(request, cad):
    """A model that depends on y's labels, with y and the labels in order."""
    if request.param == "event":
        return cp.Fuzzy("y ~ high(age)", event=1), 2 - (cad.vessels > 0).astype(int), [1, 2]
    if request.param == "order":
        grades = pd.Categorical.from_codes(cad.vessels, GRADES, ordered=True)
        return cp.Ordinal("y ~ age"), pd.Series(grades), GRADES
    return cp.Count("y ~ age", upper=3), cad.vessels.replace(1, 2), [0, 2, 3]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_recoded_labels_give_the_same_model_or_an_error(recoding_case, cad, n_jobs):
    model, y, labels = recoding_case
    x, folds = cad[["age"]], list(KFold(2, shuffle=True, random_state=0).split(cad))
    expected = np.empty((len(y), len(labels)))
    for train, test in folds:
        fitted = Classifier(model).fit(x.iloc[train], y.iloc[train])
        expected[test] = fitted.predict_proba(x.iloc[test])

    def predict_folds(**options):
        with parallel_config("threading", n_jobs=n_jobs):
            estimator = Classifier(model, **options)
            return cross_val_predict(estimator, x, y, cv=folds, method="predict_proba")

    np.testing.assert_allclose(predict_folds(classes=labels), expected)
    if n_jobs == 1 and labels != GRADES:
        np.testing.assert_allclose(predict_folds(), expected)
    else:
        with pytest.raises(cp.DataError, match="classes="):
            predict_folds()


def test_ensembles_fit_the_model_of_the_original_labels(recoding_case, cad):
    (model, y, labels), x = recoding_case, cad[["age"]].to_numpy()
    model = replace(model, formula=model.formula.replace("age", "x0"))
    estimator = Classifier(model, classes=GRADES if labels == GRADES else None)
    expected = Classifier(model).fit(x, y).predict_proba(x)
    for ensemble in (
        VotingClassifier([("classifier", estimator)], voting="soft"),
        StackingClassifier([("classifier", estimator)], cv=KFold(2, shuffle=True, random_state=0)),
        BaggingClassifier(estimator, 1, bootstrap=False),
    ):
        np.testing.assert_allclose(ensemble.fit(x, y).estimators_[0].predict_proba(x), expected)


@pytest.mark.parametrize(
    "make_table", [pl.from_pandas, pa.Table.from_pandas, pd.DataFrame.to_records]
)
def test_columns_of_other_tables_are_read_by_name(hf, make_table):
    estimator, x = Classifier(cp.Logit("y ~ age + sodium")), hf[["age", "sodium"]]
    expected = estimator.fit(x, hf.death).predict_proba(x)
    reordered = make_table(x[["sodium", "age"]])
    np.testing.assert_array_equal(estimator.predict_proba(reordered), expected)
    estimator.fit(reordered, pl.from_pandas(hf.death))
    np.testing.assert_array_equal(estimator.predict_proba(x), expected)


@pytest.mark.parametrize("model", [cp.Logit("y ~ unknown"), cp.Count("y ~ age")])
def test_failed_fit_leaves_the_estimator_unfitted(hf, model):
    estimator = Classifier(cp.Logit("y ~ age")).fit(hf, hf.death).set_params(model=model)
    with pytest.raises(cp.DataError):
        estimator.fit(hf, hf.death)
    with pytest.raises(NotFittedError):
        check_is_fitted(estimator)


def test_classes_are_the_observed_counts(cad):
    y = cad.vessels.replace(1, 2)
    estimator = Classifier(cp.Count("y ~ age", upper=3)).fit(cad, y)
    assert estimator.classes_.tolist() == [0, 2, 3]
    table = estimator.result_.probabilities(cad)[[0, 2, 3]]
    np.testing.assert_allclose(estimator.predict_proba(cad), table.div(table.sum(axis=1), axis=0))
    # The score is finite only if every fold's columns are the observed classes.
    scores = cross_val_score(estimator, cad, y, scoring="neg_log_loss", cv=2)
    frequencies = y.value_counts(normalize=True)
    assert scores.mean() == pytest.approx(frequencies @ np.log(frequencies), abs=0.1)


OWN_MESSAGE = "Refused with our own message, which names the column."
EXPECTED_FAILURES = {
    "check_complex_data": OWN_MESSAGE,
    "check_estimators_empty_data_messages": OWN_MESSAGE,
    "check_fit2d_1sample": OWN_MESSAGE,
    "check_supervised_y_2d": "A y of one column is accepted without a warning.",
}
EXPECTED_CLASSIFIER_FAILURES = EXPECTED_FAILURES | {
    "check_classifiers_one_label": OWN_MESSAGE,
    "check_classifiers_one_label_sample_weights": OWN_MESSAGE,
    "check_classifiers_regression_target": OWN_MESSAGE,
    "check_classifiers_classes": "The event or the order of text labels is never guessed.",
    "check_estimators_pickle": "predict refuses a row with a missing value, which has no class.",
}


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (Regressor(cp.Linear("y ~ x0")), EXPECTED_FAILURES),
        (Classifier(cp.Ordinal("y ~ x0")), EXPECTED_CLASSIFIER_FAILURES),
    ],
)
def test_estimator_checks_pass_apart_from_listed_exceptions(estimator, expected):
    results = check_estimator(estimator, expected_failed_checks=expected, on_skip=None)
    assert {row["check_name"] for row in results if row["status"] == "xfail"} == set(expected)
