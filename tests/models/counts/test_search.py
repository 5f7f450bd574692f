from unittest import mock

import numpy as np
import pytest

import cardioprob as cp
from benchmarks.studies import search as study
from cardioprob.inference.loss import LossFunction
from cardioprob.models.counts.directions import find_directions

MIXTURE = study.MODELS["TZIDP mixture"]
BY_CHEST_PAIN = "vessels ~ age + sex + chest_pain | age + chest_pain"


def load_truncated_cohort(index, seed=1):
    data = study.cohort(seed, index)
    return data.assign(y=data.y.clip(upper=3))


def resample_patients(cad, index):
    random = np.random.default_rng([1, index, 5])
    row_count = int(50 * 8 ** random.random())
    return cad.sample(row_count, replace=True, random_state=random).reset_index(drop=True)


def solve_model(model, data):
    return model.solve(model.build_problem(data))


@pytest.mark.parametrize(("seed", "index"), [(2027, 412), (1, 68)])
def test_few_bfgs_rounds_are_spent_on_ridges(seed, index):
    data = load_truncated_cohort(index, seed)
    with mock.patch.object(
        LossFunction, "run_bfgs", autospec=True, side_effect=LossFunction.run_bfgs
    ) as spy:
        solve_model(MIXTURE, data)
    rounds = [call.kwargs for call in spy.mock_calls if call.kwargs.get("with_curvature")]
    # One run that follows a ridge to its end is allowed 1,200 steps.
    assert 0 < sum(options.get("steps", 0) for options in rounds) < 2000


def test_ridge_can_end_in_a_step_that_saturates_every_zero_logit():
    data = load_truncated_cohort(3, seed=2027)
    nested = solve_model(study.MODELS["TDP"], data)
    assert solve_model(MIXTURE, data).loglik >= nested.loglik - 1e-6


def test_ridge_result_is_independent_of_row_order_and_units():
    data = load_truncated_cohort(8)
    changed = data.sample(frac=1, random_state=0).assign(
        a=lambda d: 3 - 12 * d.a, b=lambda d: 1 - d.b
    )
    fit, other = MIXTURE.fit(data), MIXTURE.fit(changed)
    assert "no maximum" in fit.notes[0]
    assert other.loglik == pytest.approx(fit.loglik, abs=1e-6)
    np.testing.assert_allclose(other.predict(changed).sort_index(), fit.predict(data), atol=1e-5)


# The expected values are the best regular maxima of the study's search from random starts.
@pytest.mark.parametrize(
    ("name", "index", "expected"),
    [("TZIDP mixture", 180, 618.6205), ("TZIDP mixture", 50, 91.1983), ("TZINB", 72, 311.4423)],
)
def test_regular_maximum_near_a_ridge_or_step_is_found(name, index, expected):
    solution = solve_model(study.MODELS[name], load_truncated_cohort(index))
    assert -2 * solution.loglik == pytest.approx(expected, abs=1e-3)
    assert solution.status == "converged"


def test_mixture_with_slopes_fixed_at_zero_equals_constant_zero_part():
    data = load_truncated_cohort(53)
    solution = solve_model(MIXTURE, data)
    assert "held at 0" in solution.notes[0]
    constant = solve_model(cp.TZIDP(f"{study.COUNT} | 1", truncate="mixture"), data)
    assert solution.loglik == pytest.approx(constant.loglik, abs=1e-5)


def test_nested_poisson_has_zero_alpha_under_separation():
    random = np.random.default_rng(0)
    group = np.arange(120) % 3
    y = random.poisson(2 * random.gamma(2, 0.5, 120)) * (random.random(120) > 0.3) * (group > 0)
    data, poisson = {"y": y, "g": np.array(list("abc"))[group]}, cp.Count("y ~ g | 1")
    negbin = cp.Count("y ~ g | 1", "negbin")
    nested = negbin.solve_nested(negbin.build_problem(data), {"ZIP": poisson})
    assert nested["ZIP"].loglik == pytest.approx(poisson.fit(data).loglik, abs=1e-5)
    assert nested["ZIP"].df == 4


def test_truncated_zinb_reaches_its_poisson_limit_where_mu_is_infinite(cad):
    data = resample_patients(cad, 14)
    solution = solve_model(cp.Count(BY_CHEST_PAIN, "negbin", 3), data)
    assert solution.limits["alpha"] == 0
    expected = solve_model(cp.Count(BY_CHEST_PAIN, upper=3), data).loglik
    assert solution.loglik == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("term", ["chest_pain", "C(chest_pain, Sum)", "C(chest_pain, Poly)"])
def test_each_level_has_a_direction_under_any_coding(term, cad):
    problem = cp.Count(f"vessels ~ 1 | age + {term}").build_problem(cad)
    continuous, levels = find_directions(problem, 1)
    logits = levels @ problem.read_rows()[0][problem.spec.get_slope_columns(1)]
    indicators = [cad.chest_pain == level for level in sorted(cad.chest_pain.unique())]
    assert len(continuous) == 1
    np.testing.assert_allclose(logits - logits.min(axis=1, keepdims=True), indicators, atol=1e-12)


@pytest.mark.parametrize("index", range(1, 5))
def test_maximum_is_independent_of_factor_coding(index, cad):
    data = resample_patients(cad, index)
    renamed = data.assign(chest_pain=data.chest_pain.astype(str).str[::-1])
    sum_coded = BY_CHEST_PAIN.replace("chest_pain", "C(chest_pain, Sum)")
    expected = solve_model(cp.TZIDP(BY_CHEST_PAIN), data).loglik
    assert solve_model(cp.TZIDP(BY_CHEST_PAIN), renamed).loglik == pytest.approx(expected, abs=1e-5)
    assert solve_model(cp.TZIDP(sum_coded), data).loglik == pytest.approx(expected, abs=1e-5)


def test_truncated_zinb_is_not_below_a_poisson_in_another_basin():
    data = study.cohort(2027, 862).eval("y = y.clip(upper=3)")
    assert study.MODELS["TZINB"].fit(data).loglik >= study.MODELS["TZIP"].fit(data).loglik
