import numpy as np
import pytest
from scipy import special, stats

from cardioprob.estimation.bartlett import estimate_excess


@pytest.mark.parametrize("risk", [0.5, 0.2])
def test_excess_equals_the_exact_mean_of_a_binomial_deviance(risk):
    patient_count = 2000
    events = np.arange(patient_count + 1)
    deviances = 2 * special.rel_entr(events, patient_count * risk)
    deviances += 2 * special.rel_entr(patient_count - events, patient_count * (1 - risk))
    exact_excess = stats.binom.pmf(events, patient_count, risk) @ deviances - 1
    # With an intercept alone, each of the n leverages is 1 / n.
    assert estimate_excess(1 / patient_count, risk) == pytest.approx(exact_excess, rel=0.01)
