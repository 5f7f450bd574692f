"""Saves one result of each kind in the current format. Files already here must never change."""

import json
from pathlib import Path
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax.scipy.stats import gamma

import cardioprob as cp
from cardioprob.results.saving.schema import VERSION


class Gamma(cp.Family):
    support = cp.likelihoods.POSITIVE
    params: ClassVar = {"shape": cp.likelihoods.POSITIVE}

    def log_prob(self, outcome, eta, params):
        return gamma.logpdf(
            outcome, params["shape"], scale=self.mean(eta, params) / params["shape"]
        )

    def mean(self, eta, params):
        return jnp.exp(eta)

    def sample(self, key, eta, params):
        scale = self.mean(eta, params) / params["shape"]
        return jax.random.gamma(key, params["shape"], eta.shape) * scale


MODELS = {
    "linear": cp.Linear("sbp ~ cr(age, df=3) + poly(vessels, 2) + C(site, contr.sum)"),
    "ipa": cp.IPA("sbp ~ age + vessels + sex", ridge="auto", ranges={"age": (20, 90)}),
    "logit": cp.Logit("left_main ~ bs(age, df=4) + scale(sbp)", firth=True),
    "fuzzy": cp.Fuzzy("asymptomatic ~ high(age) + high(vessels, 1.5)"),
    "learned": cp.Fuzzy("asymptomatic ~ high(age) + high(vessels) + low(sbp)", weighting="learned"),
    "count": cp.Count("vessels ~ age + sex + offset(log(sbp)) | age", "negbin"),
    "zidp": cp.ZIDP("vessels ~ age"),
    "tzidp": cp.TZIDP("vessels ~ age + sex | age"),
    "mixture": cp.TZIDP("vessels ~ age + sex", truncate="mixture"),
    "separated": cp.Logit("left_main ~ age + I(vessels < 2)"),
    "contrasts": cp.Linear(
        "log(sbp) ~ cc(age, df=3) + C(site, contr.treatment(base='Switzerland'))"
        " + C(sex, levels=['male', 'female']) + I(chest_pain == 'asymptomatic')"
    ),
    "gamma": cp.Regression("sbp ~ age + sex", Gamma()),
    "ordinal": cp.Ordinal("vessels ~ age + sex"),
}

if __name__ == "__main__":
    data, directory = cp.datasets.angiography(), Path(__file__).parent / f"format-{VERSION}"
    directory.mkdir()
    results = {name: model.fit(data) for name, model in MODELS.items()}
    results["clustered"] = cp.Linear("sbp ~ vessels + sex").fit(data, cluster="age")
    results |= {name: results[name].bootstrap(resamples=20) for name in ("fuzzy", "mixture")}
    results |= {
        f"{name}-posterior": MODELS[name].sample(data, draws=10, chains=2)
        for name in ("ipa", "tzidp")
    }
    labelled = cp.load(directory.parent / "labelled-2.json")
    labelled.save(directory.parent / f"labelled-{VERSION}.json")
    expected = {}
    for name, result in results.items():
        result.save(directory / f"{name}.json")
        expected[name] = {
            "params": getattr(result, "surrogate_params", result.params).to_dict(),
            "predictions": result.predict(data.iloc[:3], 0.95).to_numpy().tolist(),
        }
    (directory / "expected.txt").write_text(json.dumps(expected, indent=1) + "\n")
