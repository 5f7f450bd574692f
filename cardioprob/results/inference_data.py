"""A posterior as the groups of ArviZ's container."""

__lazy_modules__ = ["cardioprob.bayes.joint_prior", "xarray"]

import numpy as np
from xarray import DataTree

from cardioprob.bayes.joint_prior import draw_thetas
from cardioprob.bayes.sample import Sample
from cardioprob.data.cohort import Cohort
from cardioprob.design.spec import DesignSpec
from cardioprob.design.transform import ParameterTransform
from cardioprob.errors import DataError
from cardioprob.inference import diagnostics
from cardioprob.results import scoring
from cardioprob.results.estimate import Draws
from cardioprob.results.prediction import simulate_outcomes

type Groups = dict[str, dict[str, np.ndarray]]

_MAX_CELLS = 500_000_000
_PRIOR_DRAWS = 1000
_DIMENSIONS = ("chain", "draw", "patient")


def export_draws(transform: ParameterTransform, sample: Sample, draws: Draws) -> DataTree:
    """The groups that need no patients."""
    return diagnostics.build_data_tree(_build_draw_groups(transform, sample, draws), {}, {})


def export_draws_and_predictions(
    spec: DesignSpec,
    transform: ParameterTransform,
    sample: Sample,
    draws: Draws,
    cohort: Cohort,
    coded: np.ndarray,
) -> DataTree:
    """All groups. A weighted row appears once for each of its patients."""
    if cohort.patient_count * len(draws.thetas) > _MAX_CELLS:
        raise DataError(
            f"idata would hold over {_MAX_CELLS:,} pointwise values. Use draws and loo(), which "
            "do not."
        )
    cohort, coded = cohort.expanded(), cohort.repeated(coded)
    name, is_discrete = _escape_name(spec.design.formula.outcome.text), spec.support.is_discrete
    random = np.random.default_rng(sample.seed)

    def simulate_group(thetas: np.ndarray) -> np.ndarray:
        outcomes = simulate_outcomes(spec, thetas, cohort, random)
        if not is_discrete:
            return outcomes
        # An unbounded count from a wide prior can overflow.
        largest = np.iinfo(np.int32 if coded.max() < 2**24 else np.int64).max // 2
        return np.fmin(outcomes, largest, out=outcomes).astype(np.min_scalar_type(-largest))

    groups = _build_draw_groups(transform, sample, draws)
    log_densities = scoring.compute_log_densities(spec, draws.thetas, cohort, coded)
    groups["log_likelihood"] = {name: draws.split_chains(log_densities)}
    observed = coded.astype(int) if is_discrete else spec.outcome.to_outcome_units(coded)
    groups["observed_data"] = {name: observed}
    groups["posterior_predictive"] = {name: draws.split_chains(simulate_group(draws.thetas))}
    if sample.prior is not None and sample.prior.is_proper:
        prior_thetas = draw_thetas(sample.prior, _PRIOR_DRAWS, sample.seed)
        groups["prior"] = _name_params(transform, transform.constrain(prior_thetas)[None])
        groups["prior_predictive"] = {name: simulate_group(prior_thetas)[None]}
    has_labels = cohort.index.is_unique and cohort.index.nlevels == 1
    labels = np.asarray(cohort.index) if has_labels else np.arange(len(cohort))
    return diagnostics.build_data_tree(groups, {"patient": labels}, {name: ["patient"]})


def _build_draw_groups(transform: ParameterTransform, sample: Sample, draws: Draws) -> Groups:
    statistics = sample.statistics | {
        "diverging": sample.statistics["diverging"] > 0,
        "n_steps": sample.statistics["n_steps"].astype(int),
    }
    return {
        "posterior": _name_params(transform, draws.split_chains(transform.constrain(draws.thetas))),
        "sample_stats": statistics,
        "log_prior": {"joint": sample.log_prior},
    }


def _name_params(transform: ParameterTransform, params: np.ndarray) -> dict[str, np.ndarray]:
    return {_escape_name(name): params[..., index] for index, name in enumerate(transform.names)}


def _escape_name(name: str) -> str:
    """Xarray reserves "/" for groups, and a variable cannot have the name of a dimension."""
    return f"{name}_" if name in _DIMENSIONS else name.replace("/", "÷")
