import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import cardioprob as cp
from cardioprob.data.columns import as_categories
from cardioprob.sklearn import Classifier

NAMES = ["x0", "x1", "y"]
TABLES = {
    "matrix": lambda array: pd.DataFrame(array.T, columns=NAMES, copy=False),
    "columns": lambda array: pd.DataFrame(dict(zip(NAMES, array, strict=True)), copy=False),
    "dict": lambda array: dict(zip(NAMES, array, strict=True)),
    "arrow": lambda array: pa.table(list(array), NAMES).to_pandas(types_mapper=pd.ArrowDtype),
    "masked": lambda array: pd.DataFrame(
        {
            name: pd.arrays.FloatingArray(row, np.isnan(row))
            for name, row in zip(NAMES, array, strict=True)
        },
        copy=False,
    ),
}


@pytest.fixture
def array():
    random = np.random.default_rng(0)
    x = random.normal(50, 10, (2, 200))
    return np.vstack([x, random.logistic(size=200) < (x[0] - 50) / 10])


def assert_unchanged_by(result, mutate):
    """Compare with a deep copy, so that no cached property can hide a change."""
    reference = pickle.loads(pickle.dumps(result))
    mutate()
    pd.testing.assert_frame_equal(result.effects(), reference.effects())
    actual, expected = result.training.cohort, reference.training.cohort
    pd.testing.assert_index_equal(actual.index, expected.index)
    for name, column in expected.columns.items():
        np.testing.assert_array_equal(
            as_categories(actual.columns[name]).values(), as_categories(column).values()
        )


@pytest.mark.parametrize("make_table", TABLES.values(), ids=TABLES)
def test_writing_to_the_source_array_does_not_change_a_fit(array, make_table):
    fit = cp.Logit("y ~ x0 + x1").fit(make_table(array))
    assert_unchanged_by(fit, lambda: array.fill(1))


def test_writing_to_the_source_array_does_not_change_a_posterior(array):
    posterior = cp.Logit("y ~ x0 + x1").sample(TABLES["matrix"](array), draws=20)
    assert_unchanged_by(posterior, lambda: array.fill(1))


@pytest.mark.parametrize(
    "make_x", [np.transpose, lambda x: pl.DataFrame(dict(zip(NAMES, x, strict=False)))]
)
def test_standardising_in_place_does_not_change_an_estimator(array, make_x):
    estimator = Classifier(cp.Logit("y ~ x0 + x1")).fit(make_x(array[:2]), array[2])
    assert_unchanged_by(estimator.result_, lambda: np.divide(array, 10, out=array))


def test_codes_and_row_labels_are_not_shared(array):
    codes, labels = (array[1] > 50).astype("int8"), np.arange(200) * 2
    columns = {"x0": pd.Categorical.from_codes(codes, ["a", "b"]), "y": array[2]}
    fit = cp.Logit("y ~ x0").fit(pd.DataFrame(columns, pd.Index(labels, copy=False), copy=False))
    assert_unchanged_by(fit, lambda: (codes.fill(0), labels.fill(0)))


def test_memory_that_pandas_owns_is_shared_until_it_is_written(array):
    frame = pd.DataFrame(dict(zip(NAMES, array, strict=True)))
    fit = cp.Logit("y ~ x0 + x1").fit(frame)
    assert np.shares_memory(fit.training.cohort.columns["x0"], frame["x0"].to_numpy())

    def overwrite_frame():
        frame.iloc[:, :] = 1.0

    assert_unchanged_by(fit, overwrite_frame)


def test_writing_to_the_scores_does_not_change_a_roc_curve(array):
    curve, expected = cp.roc(array[2], array[0]), cp.roc(array[2].copy(), array[0].copy())
    array.fill(1)
    assert pickle.dumps(curve) == pickle.dumps(expected)
