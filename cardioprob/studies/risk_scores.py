"""The fuzzy paper's four scores: their models, their tests and their validated AUCs."""

__lazy_modules__ = ["scipy.stats"]

from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple, cast

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from cardioprob.data.cohort import Cohort
from cardioprob.design.expressions import Factor
from cardioprob.design.formula import Part, format_formula
from cardioprob.design.outcome import Level
from cardioprob.design.row_order import sort_cohort
from cardioprob.metrics.roc import Roc
from cardioprob.metrics.ties import merge_ties
from cardioprob.models.fuzzy.model import Fuzzy
from cardioprob.models.fuzzy.permutation import compute_fuzzy_p, compute_logit_p
from cardioprob.models.fuzzy.results import FuzzyFit
from cardioprob.models.fuzzy.spec import FuzzySpec, Weighting
from cardioprob.models.logit.model import Logit
from cardioprob.models.logit.results import LogitFit
from cardioprob.studies.characteristics import format_mean_and_sd
from cardioprob.validation.reduction import build_reduced_problem
from cardioprob.validation.refitting import PointEstimate, Refitter
from cardioprob.validation.replicates import score_folds
from cardioprob.validation.validate import validate_procedure

WEIGHTINGS: dict[str, Weighting] = {"Fuzzy": "equal", "Fuzzy-AUC": "auc", "Fuzzy-Dxy": "dxy"}
PERMUTATION_COUNT = 1999

type Directions = dict[str, Literal["higher", "lower"]]


class RiskModels(NamedTuple):
    """The logit on the raw predictors, and the fuzzy scores by their names in `WEIGHTINGS`."""

    logit: Logit
    fuzzy: dict[str, Fuzzy]


class RiskFits(NamedTuple):
    """The fits of `RiskModels` to one cohort."""

    logit: LogitFit
    fuzzy: dict[str, FuzzyFit]


def build_risk_models(formula: str, event: Level | None = None) -> RiskModels:
    """The four models, from one fuzzy formula."""
    fuzzy = Fuzzy(formula, event)
    operands = [factor.node.operands[0] for factor in fuzzy.parsed.factors]
    terms = dict.fromkeys((Factor(node.text, node),) for node in operands)
    return RiskModels(
        Logit(format_formula(fuzzy.parsed.outcome, Part(((), *terms))), event),
        {name: replace(fuzzy, weighting=weighting) for name, weighting in WEIGHTINGS.items()},
    )


def fit_risk_models(models: RiskModels, cohort: Cohort) -> RiskFits:
    """Fit the four models."""
    return RiskFits(
        models.logit.fit(cohort), {name: model.fit(cohort) for name, model in models.fuzzy.items()}
    )


def compute_patient_scores(
    fits: RiskFits, cohort: Cohort
) -> tuple[dict[str, np.ndarray], Directions]:
    """Each patient's predictors and scores, and the predictors' directions of risk."""
    spec = cast(FuzzySpec, fits.fuzzy["Fuzzy"].spec)
    scores: dict[str, np.ndarray] = {}
    directions: Directions = {}
    predictors = spec.compute_directed_predictors(cohort)
    terms = zip(spec.get_term_names(), predictors, spec.get_ramps(), strict=True)
    for term_name, directed_values, (_, width) in terms:
        name = f"{term_name} (predictor)" if term_name in ("Logit", *WEIGHTINGS) else term_name
        scores[name] = directed_values * np.sign(width)
        directions[name] = "higher" if width > 0 else "lower"
    scores["Logit"] = fits.logit.predict(cohort).to_numpy()
    scores |= {name: fit.score(cohort).to_numpy() for name, fit in fits.fuzzy.items()}
    return scores, directions


def tabulate_groups(
    fits: RiskFits, scores: dict[str, np.ndarray], cohort: Cohort, seed: int
) -> pd.DataFrame:
    """The paper's Table 1, with permutation tests for the scores that depend on the outcome."""
    outcome, rows = fits.logit.read_observed(None)[1], {}
    is_event = cohort.repeated(outcome) == 1
    for name, score in scores.items():
        if name == "Logit":
            problem = fits.logit.rebuild_problem("a test")
            p, method = compute_logit_p(problem, PERMUTATION_COUNT, seed), "permutation"
        elif WEIGHTINGS.get(name) in ("auc", "dxy"):
            problem = fits.fuzzy[name].rebuild_problem("a test")
            p, method = compute_fuzzy_p(problem, PERMUTATION_COUNT, seed), "permutation"
        else:
            values = cohort.repeated(merge_ties(score))
            p, method = float(mannwhitneyu(values[is_event], values[~is_event]).pvalue), "Wilcoxon"
        rows[name] = {
            "no_event": format_mean_and_sd(score, cohort.counts * (outcome == 0)),
            "event": format_mean_and_sd(score, cohort.counts * (outcome == 1)),
            "p": p,
            "test": method,
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def tabulate_discrimination(
    models: RiskModels, curves: dict[str, Roc], cohort: Cohort, resamples: int, seed: int
) -> pd.DataFrame:
    """Apparent, corrected and cross-validated AUCs. A single predictor has nothing to correct."""
    cohort = sort_cohort(cohort, models.logit.parsed)
    refitters = {"Logit": Refitter(models.logit, cohort)}
    for name, model in models.fuzzy.items():
        refitters[name] = Refitter(model, cohort, partial(_fit_unit_slope, model))
    rows = {}
    for name, curve in curves.items():
        if name not in refitters:
            rows[name] = [curve.auc, curve.auc, *curve.interval, np.nan, 0]
            continue
        bootstrap = validate_procedure(refitters[name], "bootstrap", resamples, seed).loc["auc"]
        by_fold = score_folds(refitters[name], resamples, seed, folds=10)["auc"]
        failed_count = int(bootstrap["failed"] + by_fold.isna().sum())
        corrected = [bootstrap[column] for column in ("corrected", "lower", "upper")]
        rows[name] = [curve.auc, *corrected, by_fold.mean(), failed_count]
    columns = ["auc", "corrected_auc", "lower", "upper", "cv_auc", "failed"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    return table if table["failed"].any() else table.drop(columns="failed")


def _fit_unit_slope(model: Fuzzy, cohort: Cohort) -> PointEstimate:
    """A fuzzy score with a slope of 1, so that its direction is never reversed."""
    model, problem = build_reduced_problem(model, cohort)
    return PointEstimate(problem.spec, model.build_transform(problem.spec).basis[:, 1])
