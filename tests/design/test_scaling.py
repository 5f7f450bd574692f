"""Standardisation, fences and clusters, against direct NumPy computations."""

import numpy as np
import pytest

import cardioprob as cp
from cardioprob.data.cohort import read_cohort
from cardioprob.design import outliers, scaling
from cardioprob.design.formula import parse_formula
from cardioprob.design.matrix import learn_design


@pytest.fixture(scope="module")
def design_and_cohort():
    random = np.random.default_rng(0)
    columns = {name: random.normal(50, 10, 20_000) for name in ("y", "a", "b")}
    formula = parse_formula("y ~ a * b")
    data = columns | {"w": random.integers(1, 4, 20_000)}
    return learn_design(formula, read_cohort(data, formula.variables, weights="w"))


def test_standardisation_uses_weighted_moments(design_and_cohort):
    design, cohort = design_and_cohort
    x = design.build_matrix(cohort)
    mean = np.average(x[1:], axis=1, weights=cohort.weights)
    covariance = np.cov(x[1:], aweights=cohort.weights, ddof=0)
    sd, standardised = np.sqrt(np.diag(covariance)), x.copy()
    in_one_block = scaling.standardise(design, standardised, cohort.weights)
    in_chunks = scaling.measure_scaling(design, cohort, np.array([0, 45, 60, 2000.0]))
    for actual in (in_one_block, in_chunks):
        np.testing.assert_allclose(actual.centre, [0, *mean])
        np.testing.assert_allclose(actual.scale, [1, *sd])
        np.testing.assert_allclose(actual.products[1:, 1:], covariance / np.outer(sd, sd))
    np.testing.assert_allclose(standardised[1:], (x[1:] - mean[:, None]) / sd[:, None], atol=1e-12)
    extremes = scaling.measure_extremes(design, cohort)
    np.testing.assert_array_equal(extremes.T, [x.min(axis=1), x.max(axis=1)])


def test_outlier_sets_neither_centre_nor_scale(design_and_cohort):
    design, cohort = design_and_cohort
    x = design.build_matrix(cohort)
    x[1, 0] = 1e6
    fences = outliers.find_fences(x, None)
    actual = scaling.measure_inliers(design, lambda: [(x, np.ones(len(cohort)))], fences)
    assert (actual.centre[1], actual.scale[1]) == pytest.approx((x[1, 1:].mean(), x[1, 1:].std()))


@pytest.mark.parametrize("weights", [None, np.ones(9)])
def test_fence_is_twelve_median_absolute_deviations(weights):
    x = np.array([[6.0, 7, 8, 9, 10, 11, 12, 13, 35]])  # the median is 10, and the MAD is 2
    fences = outliers.find_fences(x, weights)
    assert (fences.median[0], fences.radius[0]) == pytest.approx((10, 24))
    assert fences.measure_distances(x)[0, -1] == pytest.approx(25 / 24)
    assert fences.clip(x)[0] == pytest.approx([*x[0, :-1], 34])
    assert outliers.find_fences(x.clip(max=33), weights) is None


def test_narrow_cluster_is_located():
    x = np.tile(np.linspace(-2, 2, 100), (2, 1))
    assert outliers.find_narrow_cluster(x) is None
    x[1, :11] = np.linspace(3, 3.01, 11)
    assert outliers.find_narrow_cluster(x) == pytest.approx((1, 3, 0.01))


def test_error_names_only_the_collinear_columns(hf):
    with pytest.raises(cp.DataError, match=r"columns 'age', 'I\(2 \* age\)' are collinear"):
        cp.Linear("time ~ age + sodium + I(2 * age)").fit(hf)
