import numpy as np
import pytest
from scipy import signal, stats

from cardioprob.inference import diagnostics


def test_pareto_threshold_depends_on_the_draw_count():
    assert diagnostics.compute_pareto_threshold(100) == pytest.approx(0.5)
    assert diagnostics.compute_pareto_threshold(10_000) == 0.7


def test_convergence_of_an_autoregression_and_of_shifted_chains():
    noise = np.random.default_rng(0).normal(size=(4, 2000))
    autoregression, shifted = signal.lfilter([1], [1, -0.5], noise), noise + np.arange(4)[:, None]
    result = diagnostics.compute_convergence(np.stack([autoregression, shifted], axis=-1))
    assert result["ess"][0] == pytest.approx(8000 * (1 - 0.5) / (1 + 0.5), rel=0.12)
    assert result["r_hat"][0] < 1.005
    assert result["r_hat"][1] == pytest.approx(
        np.sqrt(1 + np.var(np.arange(8) // 2, ddof=1)), rel=0.05
    )


def test_loo_matches_the_closed_form_for_a_normal_mean():
    random = np.random.default_rng(0)
    y = random.normal(size=20)
    log_likelihood = stats.norm.logpdf(y, random.normal(y.mean(), 20**-0.5, (4000, 1)))
    expected = stats.norm.logpdf(y, (y.sum() - y) / 19, np.sqrt(1 + 1 / 19))
    np.testing.assert_allclose(
        diagnostics.compute_loo(log_likelihood, 1.0).pointwise, expected, atol=0.03
    )
