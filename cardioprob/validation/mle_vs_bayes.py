"""One model by maximum likelihood and by NUTS."""

__lazy_modules__ = [
    "cardioprob.display.figures.estimates",
    "matplotlib.figure",
    "numpyro.distributions",
]

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpyro.distributions import Distribution

from cardioprob.data.cohort import Cohort, Data, read_cohort
from cardioprob.design.matrix import iterate_chunks
from cardioprob.display.figures.estimates import plot_forest
from cardioprob.display.tables import Printable, Printout
from cardioprob.errors import CardioprobError
from cardioprob.estimation.resampling import map_resamples
from cardioprob.models.model import Model, check_model
from cardioprob.options import check_integer
from cardioprob.results.fit import Fit
from cardioprob.results.loo import compute_se_of_sum
from cardioprob.results.posterior import Posterior
from cardioprob.results.scoring import compute_log_densities, compute_log_mean
from cardioprob.validation.folds import draw_held_out_weights, limit_fold_count

_MAX_FOLD_DRAWS = 250


@dataclass(frozen=True, eq=False, repr=False)
class MleVsBayes(Printable):
    """A fit and a posterior of one model on the same patients.

    `performance` has the held-out `log_score` per patient with its `se`, the `n` patients scored,
    `failed_folds`, and the `seconds` of a run without compilation. Its last row is Bayes less MLE,
    whose error is that of paired differences.
    """

    fit: Fit
    posterior: Posterior
    performance: pd.DataFrame | None = None
    validation_notes: tuple[str, ...] = ()

    @property
    def estimates(self) -> pd.DataFrame:
        """Each parameter's estimate, error and interval both ways, with the sampler's checks."""
        return _join_tables(self.fit.summary(), self.posterior.summary())

    @property
    def effects(self) -> pd.DataFrame:
        """The same for the average marginal effects."""
        return _join_tables(self.fit.effects(), self.posterior.effects())

    def plot(self) -> "Figure":
        """A forest plot of the coefficients, both ways."""
        return plot_forest(
            {"Maximum likelihood": self.fit.summary(), "Bayes": self.posterior.summary()},
            "Estimate",
        )

    @property
    def notes(self) -> list[str]:
        """Both results' notes, each once."""
        self.estimates  # noqa: B018 - a fit that resamples its errors reports that in its notes
        return list(dict.fromkeys([*self.fit.notes, *self.posterior.notes, *self.validation_notes]))

    def build_printout(self) -> Printout:
        tables = {"Coefficients": self.estimates}
        # With several linear predictors, no single coefficient is a covariate's effect.
        if self.fit.spec.family.predictor_count > 1 or self.performance is not None:
            tables["Average marginal effects on the expected outcome"] = self.effects
        tables = {
            caption: table.drop(columns=["mle_se", "bayes_se"]) for caption, table in tables.items()
        }
        if self.performance is not None:
            tables[
                "Held-out log score per patient (higher is better), and time without compilation"
            ] = self.performance
        mle, bayes = self.fit.build_printout(), self.posterior.build_printout()
        return Printout(mle.title, [*mle.header_lines, *bayes.header_lines[1:]], tables, self.notes)


def _join_tables(mle: pd.DataFrame, bayes: pd.DataFrame) -> pd.DataFrame:
    shared = ["estimate", "se", "lower", "upper"]
    parts = [
        mle[shared].add_prefix("mle_"),
        bayes[shared].add_prefix("bayes_"),
        bayes[["r_hat", "ess"]],
    ]
    return pd.concat(parts, axis=1)


def mle_vs_bayes(
    model: Model,
    data: Data,
    *,
    weights: str | None = None,
    priors: "Mapping[str, Distribution] | None" = None,
    draws: int = 1000,
    chains: int = 4,
    folds: int = 5,
    seed: int = 0,
) -> MleVsBayes:
    """Fit a model both ways, and cross-validate both on the same folds.

    A fold's posterior has at most 250 draws a chain, which is enough for a mean prediction.

    Returns
    -------
    MleVsBayes
        With `fit`, `posterior`, the tables `estimates`, `effects` and `performance`, and `plot()`.

    Examples
    --------
    >>> import cardioprob as cp
    >>> both = cp.mle_vs_bayes(cp.Logit("death ~ age + sodium"), cp.datasets.heart_failure())
    >>> both.performance["log_score"].round(2).abs().tolist()
    [0.59, 0.59, 0.0]
    """
    check_model(model)
    check_integer("folds", folds, 2)
    cohort = read_cohort(data, model.parsed.variables, weights=weights)
    sample = partial(model.sample, priors=priors, chains=chains, seed=seed)
    fit, posterior = model.fit(cohort), sample(cohort, draws=draws)
    # Both methods are timed on a second call, so that neither time includes compilation.
    seconds = {
        "mle": _measure_seconds(lambda: model.fit(cohort)),
        "bayes": _measure_seconds(lambda: sample(cohort, draws=draws)),
    }
    problem, random = model.build_problem(cohort), np.random.default_rng(seed)
    held_out = draw_held_out_weights(problem, limit_fold_count(problem, folds), random)
    sample_fold = partial(sample, draws=min(draws, _MAX_FOLD_DRAWS))
    scores, errors = _score_folds(model, sample_fold, cohort, held_out)
    table, notes = _summarise_scores(scores)
    if errors:
        notes.append(
            f"{len(errors)} of {len(held_out)} folds failed, and the held-out scores leave out "
            f"their patients. The first error: {errors[0]}"
        )
    table = table.assign(failed_folds=len(errors)).join(pd.Series(seconds, name="seconds"))
    return MleVsBayes(fit, posterior, table, tuple(notes))


def _measure_seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def _score_folds(
    model: Model, sample: Callable[[Cohort], Posterior], cohort: Cohort, held_out: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Both methods' log scores and the weights, by row; and each failed fold's error."""
    errors = []

    def score_fold(test_weights: np.ndarray) -> np.ndarray:
        try:
            training = cohort.reweighted(cohort.counts - test_weights)
            test = cohort.reweighted(test_weights)
            fit, posterior = model.fit(training), sample(training)
            log_scores = [_compute_log_scores(model, result, test) for result in (fit, posterior)]
            return np.array([*log_scores, test.counts])
        except CardioprobError as error:
            errors.append(str(error))
            return np.empty((3, 0))

    # The folds run in turn, because the sampler already has a thread for each chain.
    scores = map_resamples(score_fold, held_out, [1] * len(held_out), "Cross-validating")
    return np.hstack(scores), errors


def _summarise_scores(scores: np.ndarray) -> tuple[pd.DataFrame, list[str]]:
    """Mean log scores on the patients that both methods predict, with notes on the MLE's limits."""
    undetermined, notes = np.isnan(scores).any(axis=0), []
    if count := int(scores[2, undetermined].sum()):
        notes.append(
            f"A fold's MLE is at a limit that leaves the predictions of {count} held-out patients "
            "undetermined. Both scores leave them out."
        )
    mle, bayes, weights = scores[:, ~undetermined]
    if count := int(weights @ np.isneginf(mle)):
        notes.append(
            f"A fold's MLE is at a limit that gives probability 0 to the outcomes of {count} "
            "held-out patients, so its log score is -∞."
        )
    total = weights.sum()
    with np.errstate(invalid="ignore"):
        rows = {
            name: [
                values @ weights / total,
                compute_se_of_sum(values, weights) / total if total else np.nan,
            ]
            for name, values in {"mle": mle, "bayes": bayes, "difference": bayes - mle}.items()
        }
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["log_score", "se"])
    return table.assign(n=int(total)), notes


def _compute_log_scores(model: Model, result: Fit | Posterior, cohort: Cohort) -> np.ndarray:
    """The log predictive density of each row's outcome."""
    cohort = result.spec.design.conform_cohort(cohort)
    outcome = model.read_outcome(cohort, result.spec.outcome)[1]
    log_densities = (
        compute_log_densities(result.spec, result.point.thetas, chunk, outcome[rows])
        for rows, chunk in iterate_chunks(cohort, 4096)
    )
    return np.concatenate([compute_log_mean(by_draw) for by_draw in log_densities])
