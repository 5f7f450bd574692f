"""The interaction formula against simpler and regularised ones, out of sample."""

__lazy_modules__ = ["cardioprob.bayes.sampling"]

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cardioprob.bayes.sampling import sample_posterior
from cardioprob.data.cohort import Cohort
from cardioprob.design.evaluation import evaluate_numeric
from cardioprob.metrics.scores import compute_metrics
from cardioprob.models.ipa.model import IPA
from cardioprob.models.linear.model import Linear
from cardioprob.models.model import Model
from cardioprob.results import prediction
from cardioprob.results.fit import Fit
from cardioprob.results.posterior import Posterior
from cardioprob.results.quantity import Quantity
from cardioprob.studies.elimination import format_reduced_formula
from cardioprob.validation.folds import draw_fold_repetitions
from cardioprob.validation.reduction import build_reduced_problem
from cardioprob.validation.refitting import PointEstimate, Refitter

_FOLD_COUNT = 10
# Each patient also trains the other folds' fits, which up to doubles the variance of a difference.
_VARIANCE_INFLATION = 2


class CrossValidation(NamedTuple):
    """R², each patient's mean held-out squared error over the variance, and the failed folds."""

    r2: float
    losses: pd.Series
    failed: int


def cross_validate(refitter: Refitter, resamples: int, seed: int) -> CrossValidation:
    """Repeated cross-validation. Procedures on one cohort with one seed get the same folds."""
    outcome = refitter.scorer.outcome

    def score_repetition(test_weights: np.ndarray) -> dict[str, np.ndarray]:
        predicted, failed, _ = refitter.predict_resamples(1 - test_weights)
        held_out = np.asarray(predicted)[test_weights.argmax(axis=0), np.arange(len(outcome))]
        return {"errors": (outcome - held_out)[None], "failed": failed}

    repetitions, fold_counts = draw_fold_repetitions(refitter.problem, _FOLD_COUNT, resamples, seed)
    scores = refitter.score_batches(score_repetition, repetitions, fold_counts)
    losses = pd.DataFrame(scores["errors"] ** 2 / outcome.var()).mean()
    return CrossValidation(1 - losses.mean(), losses, int(scores["failed"].sum()))


def tabulate_cross_validations[K](validations: Mapping[K, CrossValidation]) -> pd.DataFrame:
    """`cv_r2`, and `failed` folds if there are any."""
    rows = {name: (result.r2, result.failed) for name, result in validations.items()}
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["cv_r2", "failed"])
    return table if table["failed"].any() else table.drop(columns="failed")


def pair_outcomes_with_predictions(
    result: Fit | Posterior, cohort: Cohort
) -> tuple[np.ndarray, np.ndarray]:
    """The actual and the predicted outcomes, with no warning of extrapolation."""
    spec = result.spec
    predicted = prediction.predict_estimates(
        spec, result.point, spec.design.conform_cohort(cohort), Quantity()
    )
    return evaluate_numeric(spec.design.formula.outcome.node, cohort, {}), predicted[:, 0]


def compare_baselines(
    model: IPA, training: Cohort, holdout: Cohort, *, bayes: bool, resamples: int, seed: int
) -> tuple[dict[str, Fit | Posterior], pd.DataFrame, list[str]]:
    """Each baseline's result, a table of their R², and what the comparison shows."""
    models: dict[str, Model] = {
        "Constant": Linear(format_reduced_formula(model, [])),
        "Main effects": Linear(model.formula),
        "IPA": model,
        "IPA, ridge": replace(model, ridge="auto"),
    }
    results: dict[str, Fit | Posterior] = {
        name: baseline.fit(training) for name, baseline in models.items()
    }
    refitters = {name: Refitter(baseline, training) for name, baseline in models.items()}
    if bayes:
        results["IPA, Bayes"] = model.sample(training, seed=seed)
        refitters["IPA, Bayes"] = Refitter(
            model, training, partial(_estimate_posterior_mean, model, seed)
        )
    validations = {
        name: cross_validate(refitter, resamples, seed) for name, refitter in refitters.items()
    }

    def compute_r2(cohort: Cohort) -> list[float]:
        pairs = (pair_outcomes_with_predictions(result, cohort) for result in results.values())
        return [float(compute_metrics("continuous", *pair)["r2"]) for pair in pairs]

    terms = [len(result.spec.names) for result in results.values()]
    table = pd.DataFrame({"terms": terms, "r2": np.round(compute_r2(training), 12)}, list(results))
    table = table.join(tabulate_cross_validations(validations)).assign(
        holdout_r2=compute_r2(holdout)
    )
    return results, table, [_describe_overfitting(table), _describe_ranking(table, validations)]


def _estimate_posterior_mean(model: IPA, seed: int, cohort: Cohort) -> PointEstimate:
    model, problem = build_reduced_problem(model, cohort, tight=True)
    sample = sample_posterior(model, problem, {}, draws=250, chains=2, seed=seed)
    return PointEstimate(problem.spec, sample.thetas.mean(axis=(0, 1)))


def _describe_overfitting(table: pd.DataFrame) -> str:
    apparent, validated = table["r2"]["IPA"], table["cv_r2"]["IPA"]
    subject = "The formula overfits: its" if apparent - validated > 0.05 else "The formula's"
    return (
        f"{subject} R² is {apparent:.3f} on the patients it was fitted to, and {validated:.3f} "
        "cross-validated."
    )


def _describe_ranking(table: pd.DataFrame, validations: dict[str, CrossValidation]) -> str:
    def is_better(name: str, other: str) -> bool:
        """Whether cross-validation shows it, and the hold-out group does not contradict it."""
        gains = (validations[other].losses - validations[name].losses).dropna()
        margin = stdtrit(len(gains) - 1, 0.975) * np.sqrt(_VARIANCE_INFLATION) * gains.sem()
        contradicted = table["holdout_r2"][name] < table["holdout_r2"][other]
        return bool(gains.mean() > margin + 1e-9) and not contradicted

    better_than_mean = [name for name in table.index if is_better(name, "Constant")]
    if not better_than_mean:
        return "Out of sample, no formula is shown to predict better than the mean."
    for name in better_than_mean:
        if all(is_better(name, other) for other in table.index.drop(name)):
            r2 = table["cv_r2"][name]
            return f"Out of sample, '{name}' predicts best (cross-validated R² {r2:.3f})."
    return (
        "Out of sample, the data show no single winner. Better than the mean: "
        f"{', '.join(map(repr, better_than_mean))}."
    )
