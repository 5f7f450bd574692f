import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro.infer import MCMC, NUTS, Predictive, log_likelihood

import cardioprob as cp

MODELS = [
    cp.IPA("sbp ~ age + vessels"),
    cp.Logit("left_main ~ age"),
    cp.Count("vessels ~ age", "negbin", 3),
    cp.ZIDP("vessels ~ age"),
    cp.TZIDP("vessels ~ age + sex"),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.title)
def test_the_log_likelihood_works_under_transformations_in_float32(model, cad):
    fit, function = model.fit(cad), model.log_likelihood(cad)
    params = {name: jnp.full(2, value) for name, value in fit.surrogate_params.items()}
    values, gradients = jax.jit(jax.vmap(jax.value_and_grad(function)))(params)
    assert values.dtype == jnp.float32
    np.testing.assert_allclose(values, fit.loglik, rtol=1e-5)
    assert max(abs(gradients[name][0]) * fit.se[name] for name in params) < 0.02


def test_the_hessian_of_the_exported_function_gives_the_errors(cad, x64):
    model = cp.TZIDP("vessels ~ age + sex + asymptomatic | age + sex")
    fit, function = model.fit(cad), model.log_likelihood(cad)
    hessian = jax.jit(jax.hessian(lambda v: function(dict(zip(fit.params.index, v, strict=True)))))(
        fit.params.to_numpy()
    )
    np.testing.assert_allclose(np.linalg.inv(-hessian), fit.cov, rtol=1e-4)


def test_wrong_names_are_refused(hf):
    with pytest.raises(cp.DataError, match=r"must be \['Intercept', 'age'\]"):
        cp.Logit("death ~ age").log_likelihood(hf)({"age": 1.0})


def test_the_numpyro_model_is_the_same_posterior(hf):
    model = cp.Linear("sodium ~ age")
    exported, ours = model.numpyro_model(hf), model.sample(hf)
    mcmc = MCMC(NUTS(exported), num_warmup=300, num_samples=2000, progress_bar=False)
    mcmc.run(jax.random.key(0))
    draws = mcmc.get_samples()
    for name, row in ours.summary().iterrows():
        assert abs(draws[name].mean() - row["estimate"]) < 0.12 * row["se"]
        assert draws[name].std() == pytest.approx(row["se"], rel=0.1)
    first = {name: draws[name][0] for name in ours.params.index}
    assert log_likelihood(exported, draws)["sodium"][0].sum() == pytest.approx(
        float(model.log_likelihood(hf)(first)), rel=1e-5
    )
    simulate_cohort = Predictive(exported, draws)(jax.random.key(1), observed=False)["sodium"]
    assert simulate_cohort.std() == pytest.approx(hf.sodium.std(), rel=0.03)
