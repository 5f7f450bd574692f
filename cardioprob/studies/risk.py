"""The fuzzy paper's analysis: single predictors, a logit and three fuzzy scores."""

__lazy_modules__ = ["cardioprob.display.figures.risk"]

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Data, read_cohort
from cardioprob.design.outcome import Level
from cardioprob.display.figures.risk import plot_calibration, plot_decision_curves, plot_roc
from cardioprob.metrics.roc import Roc, roc
from cardioprob.options import check_integer
from cardioprob.results.fit import Fit
from cardioprob.studies.risk_scores import (
    PERMUTATION_COUNT,
    WEIGHTINGS,
    RiskFits,
    build_risk_models,
    compute_patient_scores,
    fit_risk_models,
    tabulate_discrimination,
    tabulate_groups,
)
from cardioprob.studies.study import Study

_METHODS = (
    "Each predictor was given a piecewise-linear membership in its stated direction of risk, and "
    "the memberships were summed with equal, AUC or Dxy weights [1]. Knots that were not stated "
    "were taken from the quartiles. A logistic regression used the raw predictors. Single "
    "predictors and the equally weighted score, which does not depend on the outcome, were "
    "compared by Wilcoxon's test. The other scores were fitted to the outcome, so their p-values "
    "come from {permutations:,} permutations that repeat the fitting. AUCs were corrected by the "
    "optimism of {resamples:,} bootstrap resamples and by repeated stratified cross-validation, "
    "with knots and weights estimated again each time (seed {seed}). Intervals are DeLong's for "
    "single predictors, and for the scores also include the bootstrap variance of fitting. "
    "Cut-offs, calibration and net benefit are apparent. Incomplete rows were left out."
)
_REFERENCES = (
    "Honzík P, Křivan L, Lokaj P, Lábrová R, Nováková Z, Fišer B, Honzíková N. Logit and fuzzy "
    "models in data analysis: estimation of risk in cardiac patients. Physiol Res 2010;59(Suppl "
    "1):S89-S96.",
)


def risk_stratification(
    formula: str,
    data: Data,
    *,
    event: Level | None = None,
    weights: str | None = None,
    resamples: int = 500,
    seed: int = 0,
) -> Study:
    """Compare each predictor, a logit and the three fuzzy scores, from one fuzzy formula.

    Returns
    -------
    Study
        Tables "groups", "performance", "terms" and "logit"; figures "roc", "memberships",
        "calibration" and "decision".

    Examples
    --------
    >>> import cardioprob as cp
    >>> formula = "death ~ low(ejection_fraction, 25, 45) + high(age)"
    >>> study = cp.studies.risk_stratification(formula, cp.datasets.heart_failure(), resamples=20)
    >>> list(study.tables["performance"].index)
    ['ejection_fraction', 'age', 'Logit', 'Fuzzy', 'Fuzzy-AUC', 'Fuzzy-Dxy']
    """
    check_integer("seed", seed, 0)
    models = build_risk_models(formula, event)
    cohort = read_cohort(data, models.fuzzy["Fuzzy"].parsed.variables, weights=weights)
    fits = fit_risk_models(models, cohort)
    dxy_fit, outcome = fits.fuzzy["Fuzzy-Dxy"], fits.logit.read_observed(None)[1]
    scores, directions = compute_patient_scores(fits, cohort)
    curves = {
        name: roc(outcome, score, directions.get(name, "higher"), weights=cohort.weights)
        for name, score in scores.items()
    }
    groups = tabulate_groups(fits, scores, cohort, seed)

    notes = [
        *_describe_contradicted_directions(fits, list(directions.values())),
        *_describe_contradictory_tests(groups["p"]),
        *dxy_fit.terms.list_notes(),
        *(f"Logit: {note}" for note in fits.logit.solution.notes),
        *dxy_fit.training.notes,
    ]
    study = Study(
        "Risk stratification",
        [formula, dxy_fit.describe_patients()],
        notes,
        _METHODS.format(permutations=PERMUTATION_COUNT, resamples=resamples, seed=seed),
        _REFERENCES,
        {"Logit": fits.logit, **fits.fuzzy, "roc": curves},
    )
    study.add_table("groups", groups, "Predictors and scores by outcome: mean ± SD")
    discrimination = tabulate_discrimination(models, curves, cohort, resamples, seed)
    study.add_table(
        "performance",
        pd.concat([discrimination, _tabulate_cutoffs(curves)], axis=1),
        "Discrimination, and accuracy at Youden's cut-off and at a PPV of 0.5",
    )
    study.add_table("terms", dxy_fit.terms.tabulate(), "Memberships, with their Dxy weights")
    study.add_table("logit", fits.logit.odds_ratios(), "The logit's odds ratios, per unit")

    study.add_figure("roc", plot_roc(curves, faint=tuple(directions)), "Apparent ROC curves.")
    study.add_figure(
        "memberships", dxy_fit.plot_memberships(), "The memberships, with their Dxy weights."
    )
    plotted: dict[str, Fit] = {"Logit": fits.logit, "Fuzzy-Dxy": dxy_fit}
    calibrations: dict[str, tuple[pd.DataFrame, ...]] = {
        name: (fit.calibration(), fit.calibration(bins=5)) for name, fit in plotted.items()
    }
    study.add_figure("calibration", plot_calibration(calibrations), "Apparent calibration.")
    decision_curves = {name: fit.decision_curve() for name, fit in plotted.items()}
    study.add_figure("decision", plot_decision_curves(decision_curves), "Apparent net benefit.")
    return study


def _tabulate_cutoffs(curves: dict[str, Roc]) -> pd.DataFrame:
    rows = {}
    for name, curve in curves.items():
        youden, at_ppv = curve.youden(), curve.at_ppv(0.5)
        rows[name] = {
            "cutoff": youden.rule.removeprefix(f"{youden.name} "),
            "sensitivity": youden.sensitivity,
            "specificity": youden.specificity,
            "ppv": youden.ppv,
            "sensitivity_at_ppv": at_ppv.sensitivity if at_ppv else np.nan,
            "specificity_at_ppv": at_ppv.specificity if at_ppv else np.nan,
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def _describe_contradicted_directions(fits: RiskFits, directions: list[str]) -> list[str]:
    """The paper's warning about a logit whose signs contradict prior knowledge."""
    factors = fits.fuzzy["Fuzzy"].spec.design.formula.factors
    predictors = [factor.node.operands[0].text for factor in factors]
    slopes = dict(zip(dict.fromkeys(predictors), fits.logit.params.iloc[1:], strict=True))
    contradicted = [
        name
        for name, direction in zip(predictors, directions, strict=True)
        if predictors.count(name) == 1
        and (slopes[name] < 0 if direction == "higher" else slopes[name] > 0)
    ]
    if not contradicted:
        return []
    return [
        f"The logit and the fuzzy scores disagree: the logit's sign for {', '.join(contradicted)} "
        "contradicts the stated direction of risk."
    ]


def _describe_contradictory_tests(p_values: pd.Series) -> list[str]:
    """The paper's warning about a logit that finds what the fuzzy scores do not."""
    is_fuzzy_significant = (p_values[list(WEIGHTINGS)] < 0.05).any()
    if p_values["Logit"] < 0.05 and not is_fuzzy_significant:
        return [
            "The logit and the fuzzy scores disagree: only the logit is significant. Be wary of it."
        ]
    if p_values["Logit"] >= 0.05 and is_fuzzy_significant:
        return [
            "The logit and the fuzzy scores disagree: a fuzzy score is significant and the logit "
            "is not."
        ]
    return []
