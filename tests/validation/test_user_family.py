"""Validation, comparison and scikit-learn with `cp.Regression` and a user's family."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, stats
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.utils import get_tags

import cardioprob as cp
from cardioprob.data.cohort import read_cohort
from cardioprob.design.row_order import sort_cohort
from cardioprob.estimation.resampling import draw_bootstrap_weights
from cardioprob.sklearn import Classifier, Regressor
from cardioprob.validation.folds import draw_held_out_weights

SMALL, LARGE = "time ~ age", "time ~ age + sodium"


class Gamma(cp.Family):
    support = cp.likelihoods.POSITIVE

    @property
    def params(self):
        return {"shape": cp.likelihoods.POSITIVE}

    def log_prob(self, outcome, eta, params):
        shape = params["shape"]
        return jax.scipy.stats.gamma.logpdf(outcome, shape, scale=jnp.exp(eta) / shape)

    def mean(self, eta, params):
        return jnp.exp(eta)

    def sample(self, key, eta, params):
        return jax.random.gamma(key, params["shape"], eta.shape) * jnp.exp(eta) / params["shape"]


class Probit(cp.Family):
    support = cp.likelihoods.BINARY

    def __init__(self, scale=1.0):
        self.scale = scale

    def log_prob(self, outcome, eta, params):
        return jax.scipy.stats.norm.logcdf((2 * outcome - 1) * eta / self.scale)

    def mean(self, eta, params):
        return jax.scipy.stats.norm.cdf(eta / self.scale)

    def sample(self, key, eta, params):
        return eta / self.scale + jax.random.normal(key, eta.shape) > 0


def fit_gamma_glm(formula, data, weights=None):
    family = sm.families.Gamma(sm.families.links.Log())
    return smf.glm(formula, data, family=family, freq_weights=weights).fit(tol=1e-12)


def compute_gamma_loglik(formula, data):
    """The maximum over the shape, at statsmodels' means."""
    means = fit_gamma_glm(formula, data).predict(data)

    def compute_loss(shape):
        return -stats.gamma.logpdf(data.time, shape, scale=means / shape).sum()

    return -optimize.minimize_scalar(compute_loss, bounds=(0.1, 50)).fun


def compute_r2(outcome, predicted, weights=None):
    deviations = outcome - np.average(outcome, weights=weights)
    errors = np.average((outcome - predicted) ** 2, weights=weights)
    return 1 - errors / np.average(deviations**2, weights=weights)


@pytest.fixture(scope="module")
def gamma_model():
    return cp.Regression(LARGE, Gamma())


@pytest.fixture(scope="module")
def sorted_rows(gamma_model, hf):
    """The cohort and the table in the order over which resamples are drawn."""
    cohort = sort_cohort(read_cohort(hf, gamma_model.parsed.variables), gamma_model.parsed)
    return cohort, hf.loc[cohort.index]


def test_bootstrap_r2_equals_a_loop_over_glm_fits(gamma_model, sorted_rows, hf):
    (cohort, data), optimism = sorted_rows, []
    for weights in draw_bootstrap_weights(cohort, 10, np.random.default_rng(0)):
        predicted = fit_gamma_glm(LARGE, data, weights).predict(data)
        on_resample = compute_r2(data.time, predicted, weights)
        optimism.append(on_resample - compute_r2(data.time, predicted))
    apparent = compute_r2(data.time, fit_gamma_glm(LARGE, data).predict(data))
    row = cp.validate(gamma_model, hf, resamples=10).loc["r2"]
    expected = [apparent, apparent - np.mean(optimism)]
    assert row[["apparent", "corrected"]].tolist() == pytest.approx(expected, abs=1e-6)


def test_cross_validated_r2_equals_a_loop_over_glm_fits(gamma_model, sorted_rows, hf):
    (cohort, data), random = sorted_rows, np.random.default_rng(0)
    folds = draw_held_out_weights(gamma_model.build_problem(cohort), 5, random)
    predicted = sum(fold * fit_gamma_glm(LARGE, data[fold == 0]).predict(data) for fold in folds)
    row = cp.validate(gamma_model, hf, "cv", 5, folds=5).loc["r2"]
    assert row["corrected"] == pytest.approx(compute_r2(data.time, predicted), abs=1e-6)


def test_a_density_is_compared_only_with_densities(gamma_model, hf):
    table = cp.compare({"gamma": gamma_model, "normal": cp.Linear(LARGE)}, hf)
    expected = -2 * np.array([compute_gamma_loglik(LARGE, hf), smf.ols(LARGE, hf).fit().llf])
    np.testing.assert_allclose(table[["minus2ll", "aic"]].T, [expected, expected + 8])
    with pytest.raises(cp.DataError, match="'gamma' has a density and 'count' has probabilities"):
        cp.compare({"gamma": gamma_model, "count": cp.Count(LARGE)}, hf)


def test_loo_and_held_out_scores_are_densities_in_the_outcomes_units(gamma_model, hf):
    expected = compute_gamma_loglik(LARGE, hf) - 4
    table = cp.compare({"gamma": gamma_model, "normal": cp.Linear(LARGE)}, hf, method="loo")
    normal_elpd = smf.ols(LARGE, hf).fit().llf - 4
    np.testing.assert_allclose(table["elpd"], [expected, normal_elpd], atol=1.5)
    scores = cp.mle_vs_bayes(gamma_model, hf, folds=3).performance["log_score"]
    np.testing.assert_allclose(scores[["mle", "bayes"]], expected / len(hf), atol=0.02)


def test_lr_test_of_gamma_models_matches_statsmodels(gamma_model, hf):
    statistic = 2 * (compute_gamma_loglik(LARGE, hf) - compute_gamma_loglik(SMALL, hf))
    result = cp.lr_test(cp.Regression(SMALL, Gamma()), gamma_model, hf)
    assert result.method == "chi-square"
    assert result[:3] == pytest.approx((statistic, 1, stats.chi2.sf(statistic, 1)), rel=1e-5)


@pytest.mark.parametrize(("exposed_count", "method"), [(1, "parametric"), (4, "chi-square")])
def test_sparseness_of_a_continuous_outcome_depends_on_leverage(exposed_count, method, hf):
    # Ties at one value would make a discrete outcome sparse.
    data = hf.assign(flag=1 * (hf.index < exposed_count), time=hf.time.clip(upper=30))
    models = (cp.Regression(formula, Gamma()) for formula in (SMALL, f"{SMALL} + flag"))
    assert cp.lr_test(*models, data, resamples=19).method.startswith(method)


def test_a_built_in_family_is_nested_across_model_classes(hf):
    data, larger = hf[::10], cp.Regression(LARGE, cp.likelihoods.Gaussian())
    exact = smf.ols(LARGE, data).fit().compare_f_test(smf.ols(SMALL, data).fit())[1]
    result = cp.lr_test(cp.Linear(SMALL), larger, data, resamples=99)
    assert result.method == "parametric bootstrap, 99 of 99 resamples"
    assert result.p == pytest.approx(exact, abs=0.1)


def test_unequal_families_are_not_nested(gamma_model, hf):
    pairs = [
        (cp.Linear(SMALL), gamma_model),
        (cp.Logit("death ~ 1"), cp.Regression("death ~ age", Probit())),
        (cp.Regression("death ~ 1", Probit(2.0)), cp.Regression("death ~ age", Probit())),
        (cp.Regression("death ~ 1", Probit(), 0), cp.Regression("death ~ age", Probit())),
    ]
    for smaller, larger in pairs:
        with pytest.raises(cp.DataError, match="not nested"):
            cp.lr_test(smaller, larger, hf)


def test_a_probit_is_scored_by_its_own_probabilities(hf):
    risks = smf.probit("death ~ age", hf).fit(disp=0).predict(hf)
    table = cp.validate(cp.Regression("death ~ age", Probit()), hf, resamples=50)
    assert table.loc["brier", "apparent"] == pytest.approx(np.mean((risks - hf.death) ** 2))
    assert 0 < table.loc["brier", "corrected"] - table.loc["brier", "apparent"] < 0.01


def test_regressor_predicts_the_gamma_mean(gamma_model, hf):
    regressor = clone(Regressor(gamma_model))
    expected = fit_gamma_glm(LARGE, hf).predict(hf)
    np.testing.assert_allclose(regressor.fit(hf, hf.time).predict(hf), expected, rtol=1e-6)
    assert get_tags(regressor).target_tags.positive_only
    with pytest.raises(cp.DataError, match="fixed classes"):
        Classifier(gamma_model).fit(hf, hf.time)


def test_classifier_keeps_the_event_when_labels_are_recoded(hf):
    classifier, expected = Classifier(cp.Regression("y ~ age", Probit(), 1)), np.empty(len(hf))
    folds = list(KFold(2, shuffle=True, random_state=0).split(hf))
    for train, test in folds:
        expected[test] = (
            smf.probit("death ~ age", hf.iloc[train]).fit(disp=0).predict(hf.iloc[test])
        )
    predicted = cross_val_predict(classifier, hf, 2 - hf.death, cv=folds, method="predict_proba")
    np.testing.assert_allclose(predicted[:, 0], expected, rtol=1e-6)
    assert not get_tags(classifier).classifier_tags.multi_class
