"""The SYNTAX paper's analysis, for a hospital's own patients."""

__lazy_modules__ = ["cardioprob.display.figures.interactions"]

from collections.abc import Mapping
from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Cohort, Data
from cardioprob.display.figures.interactions import plot_agreement, plot_elimination, plot_histogram
from cardioprob.metrics.scores import compute_metrics
from cardioprob.models.ipa.model import IPA
from cardioprob.models.ipa.results import IPAFit
from cardioprob.options import check_integer
from cardioprob.results.posterior import Posterior
from cardioprob.studies.baselines import (
    compare_baselines,
    cross_validate,
    pair_outcomes_with_predictions,
    tabulate_cross_validations,
)
from cardioprob.studies.elimination import fit_top_factors, tabulate_elimination, tabulate_factors
from cardioprob.studies.holdout import conform_holdout, split_cohort
from cardioprob.studies.study import Study
from cardioprob.validation.reduction import drop_constant_factors
from cardioprob.validation.refitting import Refitter

_METHODS = (
    "The factors and the outcome were scaled to [-1, 1], and the outcome was fitted by least "
    "squares on the factors, their pairwise products and a constant [1]. Agreement AT is (actual "
    "- predicted) / actual, in the outcome's units. Factors were eliminated in the order of "
    "their absolute main-effect coefficients in the full model. Cross-validated R² comes from "
    "{resamples} refits to tenths of the training group held out in turn, with the scaling, the "
    "ranking and the ridge penalty (by restricted maximum likelihood) repeated in each. "
    "A formula was called better than another only if a paired test of the cross-validated "
    "squared errors showed it and the hold-out group agreed. The reference level of an unordered "
    "category was its most frequent. "
    "{bayes}The seed was {seed}. Incomplete rows were left out."
)
_BAYES_METHODS = "The Bayesian formula has a shrinkage prior on the products. "
_REFERENCES = (
    "Lin, Tseng, Lin, Chiu, Pan and Pan. Quantitative prediction of SYNTAX score for "
    "cardiovascular artery disease patients via the inverse problem algorithm technique as "
    "artificial intelligence assessment in diagnostics. Diagnostics 2022;12(12):3180. doi "
    "10.3390/diagnostics12123180.",
)


def ipa(
    formula: str,
    data: Data,
    *,
    holdout: "float | str | Data" = 0.2,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    bayes: bool = True,
    resamples: int = 50,
    seed: int = 0,
) -> Study:
    """Derive an interaction formula, and learn whether it predicts.

    Parameters
    ----------
    holdout
        The fraction of patients to hold out at random; a 0/1 column that marks them; or a table.
    bayes
        Include the Bayesian formula among the baselines, which takes most of the time.
    resamples
        Refits behind each cross-validated R², in tenths.

    Returns
    -------
    Study
        Tables "ranges", "coefficients", "holdout", "baselines", "elimination" and "factors";
        figures "predicted", "agreement", "elimination" and, with three numeric factors, "ladder".

    Examples
    --------
    >>> import cardioprob as cp
    >>> formula = "max_heart_rate ~ age + sbp + st_depression"
    >>> study = cp.studies.ipa(formula, cp.datasets.angiography(), bayes=False)
    >>> study.tables["elimination"]["terms"].tolist()
    [7, 4, 2]
    """
    check_integer("seed", seed, 0)
    check_integer("resamples", resamples, 1)
    stated_model = IPA(formula, ranges=ranges)
    split = split_cohort(stated_model.parsed, data, holdout, seed)
    training, model = split.training, drop_constant_factors(stated_model, split.training)
    fit = model.fit(training)
    held_out, level_notes = conform_holdout(fit.spec.design, split)
    groups = {
        "training": pair_outcomes_with_predictions(fit, training),
        "holdout": pair_outcomes_with_predictions(fit, held_out),
    }
    steps = _cross_validate_elimination(model, fit, training, resamples, seed)
    results, baselines, conclusions = compare_baselines(
        model, training, held_out, bayes=bayes, resamples=resamples, seed=seed
    )

    group_sizes = (
        f"{len(training):,} patients for training and {len(held_out):,} held out; incomplete rows "
        f"left out: {split.dropped_count:,}"
    )
    notes = [
        *conclusions,
        *_describe_omissions(stated_model, model, "failed" in steps or "failed" in baselines),
        *level_notes,
        *fit.notes,
        *_describe_extrapolation(fit, held_out),
    ]
    if bayes:
        notes += cast(Posterior, results["IPA, Bayes"]).sampler_notes
    methods = _METHODS.format(resamples=resamples, seed=seed, bayes=_BAYES_METHODS if bayes else "")
    title = "An interaction formula (IPA)"
    study = Study(title, [formula, group_sizes], notes, methods, _REFERENCES, results)

    study.add_table(
        "ranges", _tabulate_ranges(fit, training), "The training group, before and after scaling"
    )
    ranked = fit.summary().drop("sigma").sort_values("estimate", key=abs, ascending=False)
    study.add_table(
        "coefficients",
        ranked.assign(rank=range(1, len(ranked) + 1)),
        "Coefficients on the scale of -1 to 1, largest first",
    )
    agreement = pd.DataFrame(
        [_summarise_agreement(*pair) for pair in groups.values()], list(groups)
    )
    agreement.insert(2, "cv_r2", [steps["cv_r2"].iloc[0], np.nan])
    study.add_table("holdout", agreement, "Fit and agreement (AT) in both groups")
    study.add_table("baselines", baselines, "The formula against simpler and shrunken ones: R²")
    study.add_table(
        "elimination", steps, "Eliminating factors, with the line of predicted on actual values"
    )
    study.add_table(
        "factors",
        tabulate_factors(model, fit, training),
        "Factors by coefficient, and by the loss that dropping each adds",
    )
    _add_figures(study, fit, groups)
    return study


def _add_figures(
    study: Study, fit: IPAFit, groups: dict[str, tuple[np.ndarray, np.ndarray]]
) -> None:
    outcome_name = fit.spec.design.formula.outcome.text
    study.add_figure(
        "predicted", plot_agreement(groups, outcome_name), "Predicted against actual values."
    )
    relative_errors = _compute_relative_errors(*groups["holdout"])
    study.add_figure(
        "agreement",
        plot_histogram(relative_errors, "AT = (actual − predicted) / actual"),
        "Agreement in the hold-out group.",
    )
    steps = study.tables["elimination"]
    study.add_figure("elimination", plot_elimination(steps), "R² as factors are eliminated.")
    if len(set(fit.list_continuous_covariates()) & set(fit.ranges)) >= 3:
        study.add_figure(
            "ladder", fit.plot_ladder(), "The ladder diagram of the three largest numeric factors."
        )


def _cross_validate_elimination(
    model: IPA, fit: IPAFit, training: Cohort, resamples: int, seed: int
) -> pd.DataFrame:
    """The elimination table, with the R² of each step when every fold repeats the ranking."""
    steps, validations = tabulate_elimination(model, fit, training), {}
    for factor_count in steps.index:
        refitter = Refitter(model, training, partial(fit_top_factors, model, factor_count))
        validations[factor_count] = cross_validate(refitter, resamples, seed)
    return steps.join(tabulate_cross_validations(validations))


def _compute_relative_errors(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The paper's agreement, AT, for the patients whose actual value is not 0."""
    is_nonzero = actual != 0
    return (actual - predicted)[is_nonzero] / actual[is_nonzero]


def _summarise_agreement(actual: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    scores = compute_metrics("continuous", actual, predicted)
    relative_errors = pd.Series(_compute_relative_errors(actual, predicted))
    return {
        "n": len(actual),
        "r2": float(scores["r2"]),
        "rmse": float(scores["rmse"]),
        "at_n": len(relative_errors),
        "at_mean": relative_errors.mean(),
        "at_sd": relative_errors.std(),
        "absolute_at_mean": relative_errors.abs().mean(),
    }


def _tabulate_ranges(fit: IPAFit, cohort: Cohort) -> pd.DataFrame:
    design, rows = fit.spec.design, {}
    x = design.build_matrix(design.conform_cohort(cohort))
    scaled_columns = dict(zip(fit.spec.names, x, strict=True))
    scaled_columns[design.formula.outcome.text] = fit.read_observed(None)[1]
    for name, (lowest, highest) in fit.ranges.items():
        scaled, half_range = scaled_columns[name], (highest - lowest) / 2
        mean, median, sd = scaled.mean(), np.median(scaled), scaled.std(ddof=1)
        midpoint = lowest + half_range
        rows[name] = {
            "lowest": lowest,
            "highest": highest,
            "mean": midpoint + half_range * mean,
            "median": midpoint + half_range * median,
            "sd": half_range * sd,
            "scaled_mean": mean,
            "scaled_median": median,
            "scaled_sd": sd,
        }
    return pd.DataFrame.from_dict(rows, orient="index").round(12)


def _describe_omissions(stated: IPA, fitted: IPA, has_failed_folds: bool) -> list[str]:
    kept = {factor.text for factor in fitted.parsed.factors}
    notes = [
        f"{factor.text} is constant in the training group, so it was left out of every formula."
        for factor in stated.parsed.factors
        if factor.text not in kept
    ]
    if has_failed_folds:
        notes.append("The column `failed` counts folds that had no fit, and are not in the CV R².")
    return notes


def _describe_extrapolation(fit: IPAFit, held_out: Cohort) -> list[str]:
    count = int(fit.outside_range(held_out).any(axis=1).sum())
    if not count:
        return []
    return [
        f"Hold-out patients with a factor outside the training range: {count}. They are included."
    ]
