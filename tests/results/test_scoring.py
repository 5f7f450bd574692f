import numpy as np
import pytest
from scipy.special import expit

import cardioprob as cp
from cardioprob.data.cohort import read_cohort
from cardioprob.results.scoring import build_scorer
from cardioprob.validation.refitting import Refitter


def test_binary_draws_are_pooled_as_probabilities(hf):
    problem = cp.Logit("death ~ age").build_problem(hf)
    logits = np.array([[-3.0, 0.0], [1.0, 4.0]])
    pooled = build_scorer(problem.spec, problem.outcome).pool_draws(logits)
    np.testing.assert_allclose(expit(pooled), expit(logits).mean(axis=0))


def test_a_class_absent_from_the_resample_has_probability_zero(cad):
    data, model = cad.assign(y=cad.vessels.map({0: 0, 1: 10, 2: 20, 3: 50})), cp.Ordinal("y ~ age")
    is_kept = (data.y != 10).to_numpy()
    refitter = Refitter(model, read_cohort(data, model.parsed.variables))
    predicted = refitter.predict_resamples(1.0 * is_kept[None]).predicted
    np.testing.assert_allclose(predicted.expected[0], model.fit(data[is_kept]).predict(data))
    assert (np.isneginf(predicted.log_probability[0]) == ~is_kept).all()


@pytest.mark.parametrize(
    ("metric", "expected"), [("sensitivity", 96), ("specificity", 203), ("auc", 96)]
)
def test_informative_patients_are_the_class_that_a_metric_needs(metric, expected, hf):
    problem = cp.Logit("death ~ age").build_problem(hf)
    scorer = build_scorer(problem.spec, problem.outcome)
    assert scorer.count_informative_patients(problem.cohort.counts, metric) == expected
