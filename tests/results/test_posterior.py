import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import arviz
import jax
import matplotlib.pyplot as plt
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro.infer import log_likelihood
from scipy import special, stats

import cardioprob as cp
from cardioprob.inference import nuts

MODEL = cp.Logit("death ~ ejection_fraction")


@pytest.fixture(scope="module")
def posterior(hf):
    return MODEL.sample(hf, draws=500)


def sample_with_slope_prior(hf, prior):
    return MODEL.sample(hf, priors={"ejection_fraction": prior}, draws=500)


def test_prior_shift_grows_with_the_strength_of_the_prior(hf, tmp_path):
    results = [sample_with_slope_prior(hf, dist.Normal(0, sd)) for sd in (1, 0.01, 0.001, 1e-6)]
    shifts = [result.prior_sensitivity().loc["ejection_fraction", "shift"] for result in results]
    assert abs(shifts[0]) < 0.3
    assert 1 < shifts[1] < shifts[2] < shifts[3]
    assert ["The prior" in " ".join(result.notes) for result in results] == [
        False,
        True,
        True,
        True,
    ]
    results[2].save(tmp_path / "posterior.json")
    loaded = cp.load(tmp_path / "posterior.json")
    assert loaded.notes == results[2].notes
    pd.testing.assert_frame_equal(loaded.prior_sensitivity(), results[2].prior_sensitivity())


def test_prior_that_decides_the_sign_or_the_interval_gets_a_note(hf, posterior):
    assert "The prior moves" in sample_with_slope_prior(hf, dist.HalfNormal(0.1)).notes[0]
    centred = dist.Normal(posterior.params["ejection_fraction"], 0.003)
    assert "decides the interval" in sample_with_slope_prior(hf, centred).notes[0]
    assert not posterior.notes


def test_prior_shift_is_the_derivative_in_the_power_of_the_prior(posterior):
    weights = special.softmax(1e-6 * posterior.sample.log_prior.ravel())
    expected = (weights @ posterior.draws - posterior.params) / posterior.se / 1e-6
    np.testing.assert_allclose(posterior.prior_sensitivity()["shift"], expected, atol=1e-5)


def test_summary_and_prediction_are_means_and_quantiles_of_the_draws(posterior):
    draws = posterior.draws
    expected = np.vstack([draws.mean(), draws.std(), draws.quantile([0.025, 0.975])])
    np.testing.assert_allclose(posterior.summary().iloc[:, :4].T, expected)
    np.testing.assert_allclose(
        posterior.summary()["ess"], list(arviz.ess(posterior.idata).values())
    )
    risk = special.expit(draws @ [1, 30])
    actual = posterior.predict({"ejection_fraction": 30}, 0.8).loc[0]
    np.testing.assert_allclose(actual, [risk.mean(), *risk.quantile([0.1, 0.9])])


def test_predictive_check_summarises_the_replications(posterior, hf):
    means = posterior.replications(draws=100).mean()
    tail = min((means >= hf.death.mean()).mean(), (means <= hf.death.mean()).mean())
    expected = [hf.death.mean(), means.mean(), *means.quantile([0.025, 0.975]), tail]
    table = posterior.predictive_check(draws=100)
    np.testing.assert_allclose(table.loc[["mean", "share of 1"]], [expected, expected])
    assert means.mean() == pytest.approx(hf.death.mean(), abs=0.015)


def test_priors_on_other_names_share_one_compilation(hf, compilations):
    sample_with_slope_prior(hf, dist.Normal(0, 1))

    def sample_markers():
        for name in ("age", "sodium"):
            cp.Logit(f"death ~ sex + {name}").sample(
                hf, priors={name: dist.Normal(0.0, 2)}, draws=9
            )

    assert compilations(sample_markers) == 0


@pytest.mark.parametrize("priors", [dist.Normal(0, 0.1), [], pd.Series({"age": 1})])
def test_priors_must_be_a_mapping(priors, hf):
    for method in (MODEL.sample, MODEL.prior_predictive, MODEL.numpyro_model):
        with pytest.raises(cp.DataError, match="priors must map"):
            method(hf, priors=priors)


def test_maximum_tree_depth_gets_a_note(posterior):
    steps = posterior.sample.statistics["n_steps"].copy()
    steps[0, :7] = 1023
    sample = replace(posterior.sample, statistics=posterior.sample.statistics | {"n_steps": steps})
    assert "7 transitions reached the maximum" in replace(posterior, sample=sample).notes[0]


def test_short_compiled_calls_give_the_same_posterior(posterior, hf, monkeypatch):
    monkeypatch.setattr(nuts, "_CHUNK_COST", 5e4)
    chunked = MODEL.sample(hf, draws=500)
    assert not chunked.draws.equals(posterior.draws)
    assert ((chunked.params - posterior.params) / posterior.se).abs().max() < 0.12
    np.testing.assert_allclose(chunked.se, posterior.se, rtol=0.1)
    step_sizes = [result.sample.statistics["step_size"].mean() for result in (chunked, posterior)]
    assert step_sizes[0] == pytest.approx(step_sizes[1], rel=0.2)


def test_loo_with_a_patient_predicted_with_certainty():
    random = np.random.default_rng(0)
    troponin = np.append(25_000, np.exp(random.normal(2.5, 1.8, 299)))
    data = pd.DataFrame({"trop": troponin, "y": random.logistic(size=300) < 0.08 * troponin - 3})
    loo = cp.Logit("y ~ trop").sample(data, draws=500).loo()
    assert loo.pointwise.loc[0, ["elpd", "pareto_k"]].tolist() == [0, 0]
    assert loo.elpd == pytest.approx(-cp.Logit("y ~ trop").fit(data).aic / 2, abs=1)
    assert not loo.notes


def test_loo_equals_arviz_and_needs_enough_draws(hf):
    small_sample = cp.Logit("death ~ age + creatine_kinase + ejection_fraction + sodium").sample(
        hf, draws=25
    )
    with pytest.warns(UserWarning, match="Pareto"):
        expected = arviz.loo(small_sample.idata, pointwise=True)
    loo = small_sample.loo()
    np.testing.assert_allclose(loo.pointwise["pareto_k"], expected.pareto_k)
    assert [loo.elpd, loo.p_loo] == pytest.approx([expected.elpd, expected.p])
    assert loo.se == pytest.approx(np.sqrt(len(hf) * np.var(expected.elpd_i.to_numpy())))
    assert f"0.5 for {int((expected.pareto_k > expected.good_k).sum())} patients" in loo.notes[0]
    with pytest.raises(cp.DataError, match=">= 25; got 20"):
        MODEL.sample(hf, draws=5).loo()


def test_idata_has_the_prior_and_the_predictive_groups(posterior, hf):
    idata, predictor = posterior.idata, hf.ejection_fraction
    simulated = idata.posterior_predictive["death"].mean(["chain", "draw"])
    np.testing.assert_allclose(simulated, posterior.predict(hf), atol=0.045)
    assert float(idata.prior_predictive["death"].mean()) == pytest.approx(0.5, abs=0.04)
    slope_sd, (intercepts, slopes) = 1.5 / predictor.std(ddof=0), posterior.draws.T.to_numpy()
    assert float(idata.prior["ejection_fraction"].std()) == pytest.approx(slope_sd, rel=0.08)
    standard = [(intercepts + slopes * predictor.mean()) / 2.5, slopes / slope_sd]
    np.testing.assert_allclose(
        np.ravel(idata.log_prior["joint"]), stats.norm.logpdf(standard).sum(axis=0)
    )
    assert (arviz.psense_summary(idata)["diagnosis"] == "✓").all()
    assert stats.kstest(arviz.loo_pit(idata)["death"], "uniform").pvalue > 0.01


def test_log_prior_excludes_a_replaced_default(hf):
    result = sample_with_slope_prior(hf, dist.Normal(0, 1))
    intercepts, slopes = result.draws.T.to_numpy()
    standard = [(intercepts + slopes * hf.ejection_fraction.mean()) / 2.5, slopes]
    np.testing.assert_allclose(result.sample.log_prior.ravel(), stats.norm.logpdf(standard).sum(0))


@pytest.mark.filterwarnings("ignore")  # ArviZ's plots warn of matplotlib's changes
@pytest.mark.parametrize("plot", ["plot_ppc_pava", "plot_prior_posterior"])
def test_arviz_plots_the_groups(plot, posterior):
    plt.switch_backend("Agg")
    getattr(arviz, plot)(posterior.idata)
    assert plt.gcf().axes[0].has_data()
    plt.close("all")


def test_diagnostics_preserve_the_warning_filters(posterior):
    posterior.loo()  # imports what is needed
    before = tuple(warnings.filters)
    with ThreadPoolExecutor(4) as workers:
        tables = list(workers.map(lambda _: replace(posterior).summary(), range(40)))
    assert all(table.equals(tables[0]) for table in tables)
    assert tuple(warnings.filters) == before


def test_jax_settings_change_no_result(posterior, hf):
    params, priors = dict(posterior.params), {"Intercept": dist.Uniform(-3, 3)}
    expected = MODEL.prior_predictive(hf, priors=priors, draws=5), MODEL.log_likelihood(hf)(params)
    with (
        jax.default_prng_impl("rbg"),
        jax.threefry_partitionable(False),
        jax.numpy_rank_promotion("raise"),
        jax.numpy_dtype_promotion("strict"),
    ):
        logs = log_likelihood(MODEL.numpyro_model(hf), params, batch_ndims=0)["death"]
        with jax.transfer_guard("disallow"):
            assert MODEL.sample(hf, draws=500).draws.equals(posterior.draws)
            assert MODEL.prior_predictive(hf, priors=priors, draws=5).equals(expected[0])
            assert MODEL.log_likelihood(hf)(params) == expected[1]
    assert logs.sum() == pytest.approx(expected[1], rel=1e-5)
