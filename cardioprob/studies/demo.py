"""Each paper's model on real patients, by maximum likelihood and by NUTS."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from cardioprob.data import datasets
from cardioprob.display.tables import Printout
from cardioprob.models.counts.model import TZIDP
from cardioprob.models.fuzzy.model import Fuzzy
from cardioprob.models.ipa.model import IPA
from cardioprob.models.logit.model import Logit
from cardioprob.models.model import Model
from cardioprob.studies.interactions import ipa
from cardioprob.studies.risk import risk_stratification
from cardioprob.studies.study import Study
from cardioprob.studies.vessels import vessel_counts
from cardioprob.validation.mle_vs_bayes import MleVsBayes

_IPA_FORMULA = "max_heart_rate ~ age + sbp + st_depression + vessels"
_FUZZY_FORMULA = "death ~ low(ejection_fraction, 25, 45) + low(sodium, 135) + high(age)"
_VESSELS_FORMULA = "vessels ~ age + sex + chest_pain"


def run_demo_studies(seed: int = 0) -> Iterator[tuple[str, Study]]:
    """Each paper's whole analysis on the same cohorts, by name."""
    angiography, heart_failure = datasets.angiography(), datasets.heart_failure()
    yield "ipa", ipa(_IPA_FORMULA, angiography, seed=seed)
    yield "risk_stratification", risk_stratification(_FUZZY_FORMULA, heart_failure, seed=seed)
    yield "vessel_counts", vessel_counts(_VESSELS_FORMULA, angiography, seed=seed)


def fit_demo_models(seed: int = 0) -> Iterator[Printout]:
    """One printout for each model, as it is fitted."""
    angiography, heart_failure = datasets.angiography(), datasets.heart_failure()
    cases: list[tuple[str, Model, pd.DataFrame]] = [
        (
            "SYNTAX paper. No table of real SYNTAX scores is public, so the outcome is peak "
            "heart rate.",
            IPA(_IPA_FORMULA),
            angiography,
        ),
        (
            "Risk paper, on patients with heart failure.",
            Logit("death ~ ejection_fraction + sodium + age"),
            heart_failure,
        ),
        ("Risk paper, on patients with heart failure.", Fuzzy(_FUZZY_FORMULA), heart_failure),
        ("TZIDP paper, on patients who had angiography.", TZIDP(_VESSELS_FORMULA), angiography),
    ]
    for context, model, data in cases:
        fit, posterior = model.fit(data), model.sample(data, seed=seed)
        printout = MleVsBayes(fit, posterior).build_printout()
        yield replace(printout, header_lines=[context, *printout.header_lines])
