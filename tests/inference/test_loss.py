import numpy as np
import pytest

import cardioprob as cp
from cardioprob.inference.optimisation import maximise

COUNTS = "vessels ~ age + sex + offset(log(age) / 9) | age"
MODELS = [
    cp.Linear("age ~ sex + vessels"),
    cp.Logit("asymptomatic ~ age + sex"),
    cp.Fuzzy("asymptomatic ~ high(age) + high(vessels) + low(sbp)", weighting="learned"),
    cp.Ordinal("vessels ~ age + sex"),
    cp.Count(COUNTS),
    cp.Count(COUNTS, "negbin"),
    cp.ZIDP(COUNTS),
    cp.TZIDP(COUNTS),
    cp.TZIDP(COUNTS, truncate="mixture"),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.title)
def test_gradient_and_hessian_match_finite_differences(model, cad):
    problem = model.build_problem(cad)
    loss_function, family = problem.loss_function, problem.spec.family
    theta = np.random.default_rng(0).normal(0, 0.3, problem.spec.size)
    free = len(theta) - family.switch_count
    theta[free - family.scalar_count : free], theta[free:] = (
        np.linspace(0.7, 1.5, family.scalar_count),
        1,
    )
    here, steps = loss_function.compute_curvature(theta), 1e-5 * np.eye(len(theta))[:free]
    pairs = [
        (
            loss_function.compute_curvature(theta + step),
            loss_function.compute_curvature(theta - step),
        )
        for step in steps
    ]
    gradient = [(a.value - b.value) / 2e-5 for a, b in pairs]
    hessian = np.array([(a.gradient - b.gradient) / 2e-5 for a, b in pairs])
    np.testing.assert_allclose(here.gradient[:free], gradient, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(here.hessian[:free], hessian, rtol=1e-6, atol=1e-5)


def test_truncated_search_is_not_converged(hf):
    loss_function = cp.Logit("death ~ age + sodium").build_problem(hf).loss_function
    assert not maximise(loss_function, np.full(3, 2.0), np.eye(3), rounds=1).converged
    assert not maximise(loss_function, np.full(3, np.nan), np.eye(3)).converged
    assert maximise(loss_function, np.full(3, 2.0), np.eye(3)).converged


def test_an_unconverged_search_raises(hf, monkeypatch):
    monkeypatch.setattr("cardioprob.inference.loss.LossFunction.tolerance", 0.0)
    with pytest.raises(cp.ConvergenceError, match="neither a maximum nor a limit"):
        cp.Logit("death ~ age").fit(hf)


def test_similar_fits_compile_nothing(cad, compilations):
    for model, wider in [
        (cp.Logit("asymptomatic ~ age"), cp.Logit("asymptomatic ~ age + sex + site")),
        (cp.TZIDP("vessels ~ age | age"), cp.TZIDP("vessels ~ age + sex | age + sex")),
    ]:
        model.fit(cad).summary()
        assert compilations(lambda wider=wider: wider.fit(cad).summary()) == 0
        assert compilations(lambda model=model: model.fit(cad.iloc[31:]).summary()) == 0
    assert compilations(lambda: cp.Count("vessels ~ age", upper=17).fit(cad)) > 0
