import arviz
import matplotlib.pyplot as plt
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import stats

import cardioprob as cp
from benchmarks.studies.calibration import ranks, uniformity
from cardioprob.bayes.joint_prior import build_joint_prior, draw_thetas


@pytest.fixture(scope="module")
def posterior(hf):
    return cp.Logit("death ~ age + sex + I(ejection_fraction / 10)").sample(hf)


def test_draws_are_float64_and_follow_the_seed(posterior, hf):
    assert (posterior.draws.dtypes == np.float64).all()
    assert (posterior.draws.astype(np.float32) != posterior.draws).all(axis=None)
    pd.testing.assert_frame_equal(
        posterior.model.sample(hf).draws, posterior.draws, check_exact=True
    )
    assert not posterior.model.sample(hf, seed=1).draws.equals(posterior.draws)
    assert list(posterior.summary().columns) == ["estimate", "se", "lower", "upper", "r_hat", "ess"]
    assert not posterior.notes


def test_default_priors_are_scale_invariant_and_weights_are_frequencies(posterior, hf):
    rescaled = posterior.model.sample(hf.assign(age=hf.age * 1e6))
    assert rescaled.params["age"] * 1e6 == pytest.approx(posterior.params["age"], rel=0.02)
    weighted = posterior.model.sample(hf.assign(w=4), weights="w")
    np.testing.assert_allclose(weighted.se, posterior.se / 2, rtol=0.08)


def test_the_linear_posterior_matches_its_closed_form(hf):
    data, prior_sd = hf.iloc[:25], np.array([3.0, 0.02])
    priors = {
        "Intercept": dist.Normal(130, 3),
        "age": dist.Normal(0.05, 0.02),
        "sigma": dist.HalfNormal(4),
    }
    summary = cp.Linear("sodium ~ age").sample(data, priors=priors, draws=4000).summary()
    # Given sigma the coefficients are normal; sigma is integrated on a grid.
    x, y = np.column_stack([np.ones(25), data.age]), data.sodium.to_numpy()
    grid = np.linspace(2, 16, 600)
    mean, covariance = np.array([130, 0.05]), np.diag(prior_sd**2)
    marginals = [x @ covariance @ x.T + sigma**2 * np.eye(25) for sigma in grid]
    mass = stats.halfnorm.pdf(grid, scale=4) * [
        stats.multivariate_normal.pdf(y, x @ mean, v) for v in marginals
    ]
    gains = [covariance @ x.T @ np.linalg.inv(v) for v in marginals]
    means = np.column_stack([[mean + gain @ (y - x @ mean) for gain in gains], grid])
    variances = np.column_stack(
        [[np.diag(covariance - gain @ x @ covariance) for gain in gains], 0 * grid]
    )
    expected = np.average(means, 0, mass)
    sd = np.sqrt(np.average(variances + (means - expected) ** 2, 0, mass))
    assert np.abs((summary["estimate"] - expected) / sd).max() < 0.04
    np.testing.assert_allclose(summary["se"], sd, rtol=0.03)


@pytest.mark.parametrize("truncate", ["count", "mixture"])
@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("angiography", "vessels ~ age + sex + asymptomatic | age + sex"),
        ("z_alizadeh", "n_vessels ~ age + male + bmi + htn + dm + current_smoker | age + male"),
        ("table1", "y ~ female"),
    ],
)
def test_tzidp_posteriors_converge_and_agree_with_the_mle(name, formula, truncate, cohort):
    model, data = cp.TZIDP(formula, truncate=truncate), cohort(name)
    options = {}
    if name == "table1":
        data, options = data.value_counts().reset_index(), {"weights": "count"}
    result = model.sample(data, **options)
    assert result.summary()["r_hat"].max() < 1.01
    assert result.divergences == 0
    differences = result.probabilities(data) - model.fit(data, **options).probabilities(data)
    assert differences.abs().mean(axis=None) < 0.02


@pytest.mark.parametrize(
    "model",
    [
        cp.Count("vessels ~ age | 1", "negbin"),
        cp.Count("vessels ~ age", "double_poisson"),
        cp.Ordinal("vessels ~ age"),
    ],
    ids=lambda m: m.title,
)
def test_posterior_effects_agree_with_the_mle(model, cad):
    result, fit = model.sample(cad, draws=500), model.fit(cad)
    assert result.divergences == 0
    pd.testing.assert_frame_equal(
        result.effects()[["estimate", "se"]], fit.effects()[["estimate", "se"]], rtol=0.15
    )


@pytest.mark.parametrize("name", ["logit", "IPA", "learned fuzzy", "TZIDP mixture"])
def test_simulation_based_calibration(name):
    rank_table = np.array([ranks(name, 0, index, draws=100) for index in range(25)])
    assert uniformity(rank_table) > 0.002


def test_poor_convergence_gets_a_note(hf):
    notes = " ".join(cp.Logit("death ~ age + sex + sodium").sample(hf, draws=12).notes)
    assert "R-hat is up to" in notes
    assert "Take more draws" in notes


def test_a_second_mode_and_a_dominant_prior_are_reported(hf):
    bimodal = dist.MixtureSameFamily(
        dist.Categorical(np.array([0.5, 0.5])), dist.Normal(np.array([-1.0, 1.0]), 0.05)
    )
    result = cp.Logit("death ~ smoking").sample(hf, priors={"smoking": bimodal}, draws=300)
    assert any("second mode" in note for note in result.notes)
    informative = cp.Logit("death ~ age").sample(hf, priors={"age": dist.Normal(0.0, 0.005)})
    assert informative.prior_sensitivity().loc["age", "shift"] < -1
    assert any("The prior moves" in note for note in informative.notes)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"agee": dist.Normal()}, "parameters are"),
        ({"age": 3}, "NumPyro distribution"),
        ({"sigma": dist.Normal()}, "negative values"),
    ],
)
def test_invalid_priors_are_rejected(priors, message, hf):
    with pytest.raises(cp.DataError, match=message):
        cp.Linear("sodium ~ age").sample(hf, priors=priors)


def test_idata_agrees_with_arviz(posterior, hf):
    idata = posterior.idata
    np.testing.assert_allclose(
        arviz.summary(idata, round_to=6)["mean"], posterior.params, atol=1e-5
    )
    assert list(idata.log_likelihood["death"].coords["patient"]) == list(hf.index)
    assert list(idata.observed_data["death"]) == list(hf.death)
    assert not idata.sample_stats["diverging"].any()
    first = posterior.model.log_likelihood(hf)(dict(posterior.draws.iloc[0]))
    assert float(idata.log_likelihood["death"][0, 0].sum()) == pytest.approx(first)
    arviz_loo, loo = arviz.loo(idata), posterior.loo()
    assert loo.elpd == pytest.approx(arviz_loo.elpd, abs=0.01)
    assert loo.elpd == pytest.approx(-posterior.model.fit(hf).aic / 2, abs=0.6)
    assert 3.5 < loo.p_loo < 5


@pytest.mark.filterwarnings("ignore")  # ArviZ's plots warn of matplotlib's changes
def test_arviz_plots_idata(posterior):
    plt.switch_backend("Agg")
    arviz.plot_trace(posterior.idata)
    plotted = [line.get_ydata() for axes in plt.gcf().axes for line in axes.lines]
    first_chain = posterior.draws.loc[0, "age"]
    assert any(np.array_equal(values, first_chain) for values in plotted)
    plt.close("all")


def test_predictive_checks(posterior, hf):
    replicated, from_prior = (
        posterior.predictive_check(prior=prior).loc["mean"] for prior in (False, True)
    )
    # Replicated means vary by the posterior's variance plus an equal sampling variance.
    half_width = 1.96 * np.sqrt(2 * hf.death.var() / len(hf))
    expected = [hf.death.mean() - half_width, hf.death.mean() + half_width]
    np.testing.assert_allclose(replicated[["lower", "upper"]].astype(float), expected, atol=0.02)
    assert from_prior["lower"] < replicated["lower"] < replicated["upper"] < from_prior["upper"]
    assert posterior.model.prior_predictive(hf, draws=300).mean(axis=None) == pytest.approx(
        0.5, abs=0.06
    )
    skewed = cp.Linear("creatine_kinase ~ age").sample(hf)
    assert skewed.predictive_check().loc["highest", "tail"] == 0
    assert posterior.plot_predictive(prior=True).axes[0].has_data()
    assert skewed.plot_predictive().axes[0].has_data()


@pytest.mark.parametrize(
    ("model", "name", "prior"),
    [
        (cp.Ordinal("vessels ~ age"), "cut.1|2", dist.Normal(0, 5)),
        (
            cp.Fuzzy("asymptomatic ~ high(age, 50, 60)", weighting="learned"),
            "lower.age",
            dist.Uniform(30, 40),
        ),
        (cp.Count("vessels ~ age", "double_poisson"), "phi", dist.LogNormal(0, 0.3)),
    ],
)
def test_user_prior_leaves_other_marginals_unchanged(model, name, prior, cad, x64):
    problem = model.build_problem(cad)
    transform = model.build_transform(problem.spec)
    default, custom = (
        pd.DataFrame(
            transform.constrain(draw_thetas(build_joint_prior(model, problem, priors), 3000, 0)),
            columns=transform.names,
        ).quantile([0.1, 0.5, 0.9])
        for priors in ({}, {name: prior})
    )
    np.testing.assert_allclose(
        custom[name], prior.icdf(np.array([0.1, 0.5, 0.9])), rtol=0.08, atol=0.3
    )
    differences = (custom - default).abs() / (default.iloc[2] - default.iloc[0])
    assert differences.drop(columns=name).max(axis=None) < 0.06
