"""The TZIDP paper's analysis of the number of diseased vessels."""

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Cohort, Data, read_cohort
from cardioprob.data.limits import MAX_CLASSES
from cardioprob.design.formula import format_formula
from cardioprob.design.row_order import sort_cohort
from cardioprob.models.counts.model import TZIDP, ZIDP, Count
from cardioprob.models.counts.results import CountFit
from cardioprob.models.model import Model
from cardioprob.models.ordinal.model import Ordinal
from cardioprob.studies.characteristics import tabulate_characteristics
from cardioprob.studies.study import Study
from cardioprob.validation.compare import compare

_NOTABLE_AIC = 2  # A smaller difference does not favour either model.
_MAX_TABULATED_COUNT = 9  # With a larger `upper`, tables do not list every possible count.
_METHODS = (
    "The count was modelled by zero-inflated double Poisson regression [1, 2], with the count "
    "truncated at {upper} and its normalising constant summed exactly. The likelihood was "
    "maximised by BFGS from several starts and judged by its exact Hessian; maxima whose zero "
    "part is a step round a few patients were set aside. Marginal effects are averages over the "
    "patients; their intervals are the range of each effect over the coefficients' Wald region. "
    "Rival models were fitted to the same rows. The fit "
    "was checked with a rootogram and randomised quantile residuals (seed {seed}). Incomplete "
    "rows were left out."
)
_REFERENCES = (
    "Application of the truncated zero-inflated double Poisson for determining of the effecting "
    "factors on the number of coronary artery stenosis. Comput Math Methods Med 2022, article "
    "5353539.",
    "Efron B. The double Poisson distribution, in J Am Stat Assoc 1986, as cited by [1].",
)


def vessel_counts(
    formula: str, data: Data, *, upper: int = 3, weights: str | None = None, seed: int = 0
) -> Study:
    """Fit TZIDP, and compare it with the paper's other models and truncated and ordinal ones.

    Returns
    -------
    Study
        Tables "patients", "coefficients", "comparison", "effects", "probability_effects" and
        "frequencies"; figures "effects", "frequencies", "rootogram", "residuals" and, if there is a
        continuous covariate, "probabilities".

    Examples
    --------
    >>> import cardioprob as cp
    >>> study = cp.studies.vessel_counts("vessels ~ age + sex", cp.datasets.angiography())
    >>> study.tables["comparison"]["aic"].idxmin()
    'Ordinal'
    """
    model = TZIDP(formula, upper)
    cohort = sort_cohort(read_cohort(data, model.parsed.variables, weights=weights), model.parsed)
    fit, comparison = model.fit(cohort), compare(build_candidate_models(model), cohort)
    study = Study(
        "Number of diseased vessels",
        [formula, fit.describe_patients(), fit.build_printout().header_lines[1]],
        [*fit.notes, *_describe_comparison(comparison)],
        _METHODS.format(upper=upper, seed=seed),
        _REFERENCES,
        {"TZIDP": fit},
    )
    study.add_table(
        "patients",
        _tabulate_patients(model, fit, cohort),
        f"Patients by {model.parsed.outcome.text}: mean ± SD or number (%), and rows with a "
        "missing value",
    )
    study.add_table(
        "coefficients", fit.summary(), "TZIDP coefficients: the count part, the zero part and phi"
    )
    study.add_table(
        "comparison", comparison, "Models on the same patients (lower AIC and BIC are better)"
    )
    study.add_table("effects", fit.effects(), "Average marginal effects on the expected count")
    if model.parsed.covariates and 2 <= upper <= _MAX_TABULATED_COUNT:
        multivessel = pd.concat({"P(multivessel)": fit.effects(on="multivessel")}, names=["on"])
        study.add_table(
            "probability_effects",
            pd.concat([fit.effects(on="probabilities"), multivessel]),
            "Average marginal effects on each probability",
        )
    study.add_table("frequencies", fit.frequencies(), "Observed and expected patients")
    _add_figures(study, fit, seed)
    return study


def _tabulate_patients(model: TZIDP, fit: CountFit, cohort: Cohort) -> pd.DataFrame:
    outcome, parsed = fit.read_observed(None)[1], model.parsed
    groups = {
        value: cohort.counts * (outcome == value)
        for value in range(model.upper + 1)
        if model.upper <= _MAX_TABULATED_COUNT or value in outcome
    }
    return tabulate_characteristics(cohort, parsed.covariates, parsed.declared_categorical, groups)


def _add_figures(study: Study, fit: CountFit, seed: int) -> None:
    study.add_figure("effects", fit.plot(), "Average marginal effects. Each row has its own scale.")
    study.add_figure("frequencies", fit.plot_frequencies(), "Observed and expected patients.")
    study.add_figure(
        "rootogram", fit.plot_rootogram(), "Hanging rootogram. Bars that end on the axis fit well."
    )
    study.add_figure(
        "residuals",
        fit.plot_residuals(seed=seed),
        "Randomised quantile residuals, which are standard normal under the model.",
    )
    if covariates := fit.list_continuous_covariates():
        study.add_figure(
            "probabilities",
            fit.plot_probabilities(covariates[0]),
            f"The probability of each count along {covariates[0]}.",
        )


def build_candidate_models(model: TZIDP) -> dict[str, Model]:
    """The paper's six models, with TZIDP in both forms, then truncated and ordinal ones."""
    parsed, upper = model.parsed, model.upper
    count_part = parsed.parts[0]
    uninflated = format_formula(parsed.outcome, count_part)
    inflated = format_formula(parsed.outcome, *parsed.parts)
    models: dict[str, Model] = {
        "Poisson": Count(uninflated),
        "Negative binomial": Count(uninflated, "negbin"),
        "ZIP": Count(inflated),
        "ZINB": Count(inflated, "negbin"),
        "ZIDP": ZIDP(inflated),
        "TZIDP": model,
        "TZIDP (mixture)": TZIDP(inflated, upper, "mixture"),
        "Truncated Poisson": Count(uninflated, upper=upper),
        "Truncated negative binomial": Count(uninflated, "negbin", upper),
        "Truncated double Poisson": Count(uninflated, "double_poisson", upper),
        "Truncated ZIP": Count(inflated, upper=upper),
        "Truncated ZINB": Count(inflated, "negbin", upper),
    }
    if count_part.intercept and upper < MAX_CLASSES:
        models["Ordinal"] = Ordinal(uninflated)
    return models


def _describe_comparison(table: pd.DataFrame) -> list[str]:
    aic, deviance, notes = table["aic"], table["minus2ll"], []
    best = aic.round(2).idxmin()
    if (aic_difference := aic["TZIDP"] - aic[best]) > _NOTABLE_AIC:
        notes.append(
            f"{best} fits these patients best: its AIC is {aic_difference:.1f} below TZIDP's."
        )
    total_gain = deviance["Poisson"] - deviance["TZIDP"]
    truncation_gain = deviance["Poisson"] - deviance["Truncated Poisson"]
    if np.isfinite(total_gain) and total_gain > 1:
        notes.append(
            f"TZIDP lowers the Poisson's -2LL by {total_gain:.1f}, and truncation alone lowers it "
            f"by {truncation_gain:.1f}."
        )
    return notes
