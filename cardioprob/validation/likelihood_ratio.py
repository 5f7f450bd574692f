"""Likelihood-ratio tests that stay valid when the smaller model lies on the larger's boundary."""

import numpy as np
from scipy.special import chdtrc

from cardioprob.data.cohort import Cohort, Data
from cardioprob.design.row_order import sort_cohort
from cardioprob.design.spec import DesignSpec
from cardioprob.errors import ConvergenceError, DataError
from cardioprob.estimation.bartlett import sum_squared_leverages
from cardioprob.estimation.resampling import map_resamples, refit_resample
from cardioprob.models.logit.results import LikelihoodRatio
from cardioprob.models.model import Model
from cardioprob.options import check_integer
from cardioprob.results.fit import Fit
from cardioprob.results.prediction import simulate_outcomes
from cardioprob.results.scoring import Scorer, build_scorer
from cardioprob.validation.compare import read_common_cohort

# Past either limit, a chi-square test rejects more than about 6% of true hypotheses.
_MAX_EXCESS_PER_DF = 0.08
_MAX_PARAMETERS_PER_PATIENT = 0.08
_STATISTIC_TOLERANCE = 1e-6


def lr_test(
    smaller: Model,
    larger: Model,
    data: Data,
    *,
    weights: str | None = None,
    resamples: int = 199,
    seed: int = 0,
) -> LikelihoodRatio:
    """Test a model against a larger one that contains it, on the rows that both can use.

    The reference is chi-square (F for linear models). If one added parameter is on its boundary
    under the smaller model, as alpha or a constant zero part is, it is an equal mixture of two
    chi-squares. With more than one, if the smaller fit is itself at a limit, or if the cohort is
    too small or sparse for those references, the p-value comes from `resamples` cohorts simulated
    from the smaller fit. Two `Regression` models must have equal families.

    Returns
    -------
    LikelihoodRatio
        `statistic`, `df`, `p` and `method`.

    Examples
    --------
    >>> import cardioprob as cp
    >>> plain, inflated = cp.Count("vessels ~ age"), cp.Count("vessels ~ age | 1")
    >>> cp.lr_test(plain, inflated, cp.datasets.angiography()).method
    'chi-square mixture'
    """
    check_integer("resamples", resamples, 19)
    check_integer("seed", seed, 0)
    cohort = read_common_cohort({"smaller": smaller, "larger": larger}, data, weights)
    if not (smaller.is_maximum_likelihood and larger.is_maximum_likelihood):
        raise DataError(
            "lr_test needs maximum likelihood fits, and Fuzzy, ridge and Firth fits are not."
        )
    if not larger.contains_family(smaller):
        raise _report_not_nested("its family is no special case of the other's")
    null, full = smaller.fit(cohort), larger.fit(cohort)
    if null.spec.outcome.levels != full.spec.outcome.levels and not larger.is_invariant_to_event:
        raise _report_not_nested("its event or its classes differ from the other's")
    df = round(full.df - null.df)
    if df <= 0 or not _spans_design(full, null, cohort):
        raise _report_not_nested("its terms are no special case of the other's")
    statistic = _compute_statistic(null, full)
    if (p := larger.compute_f_test_p(full.solution, statistic, df, full.n)) is not None:
        return LikelihoodRatio(statistic, df, p, "F")

    scorer = build_scorer(full.spec, full.read_observed(None)[1])
    boundary_count = larger.count_boundary_params(full.spec, null.spec)
    is_null_at_limit = null.status == "boundary" and not scorer.limits_are_separation
    is_irregular = boundary_count > 1 or is_null_at_limit
    if is_irregular or _is_sparse(null, full, scorer, cohort):
        simulated = _simulate_statistics(null, smaller, larger, cohort, resamples, seed)
        return _test_by_simulation(statistic, df, simulated, is_regular=not is_irregular)
    p = float(chdtrc(df, statistic))
    if not boundary_count:
        return LikelihoodRatio(statistic, df, p, "chi-square")
    boundary_p = float(chdtrc(df - 1, statistic)) if df > 1 else float(statistic == 0)
    return LikelihoodRatio(statistic, df, (boundary_p + p) / 2, "chi-square mixture")


def _report_not_nested(reason: str) -> DataError:
    return DataError(
        f"The model `smaller` is not nested in `larger`: {reason}. For such models, use cp.compare."
    )


def _compute_statistic(null: Fit, full: Fit) -> float:
    statistic = 2 * (full.loglik - null.loglik)
    if statistic < -0.01:
        raise ConvergenceError(
            f"The larger model's best maximum is below the smaller's, at a log-likelihood of "
            f"{full.loglik:.2f} against {null.loglik:.2f}. Its zero part or other added terms are "
            "too flexible for these data."
        )
    return statistic if statistic > _STATISTIC_TOLERANCE else 0.0


def _spans_design(full: Fit, null: Fit, cohort: Cohort) -> bool:
    """Whether each linear predictor of `full` can reproduce that of `null`, offsets included."""
    large, small = full.spec, null.spec
    large_x, large_offsets = _build_raw_arrays(large, cohort)
    small_x, small_offsets = _build_raw_arrays(small, cohort)
    for part, columns in enumerate(small.parts):
        offset_difference = small_offsets[part] - large_offsets[part]
        targets = np.vstack([small_x[list(columns)], offset_difference]).T
        basis = np.linalg.qr(large_x[list(large.parts[part])].T)[0]
        residuals = targets - basis @ (basis.T @ targets)
        if np.any(np.linalg.norm(residuals, axis=0) > 1e-7 * np.linalg.norm(targets, axis=0)):
            return False
    # An added part vanishes only as its intercept goes to -infinity.
    added_parts = range(len(small.parts), len(large.parts))
    return all(large.get_intercept_column(part) is not None for part in added_parts)


def _build_raw_arrays(spec: DesignSpec, cohort: Cohort) -> tuple[np.ndarray, np.ndarray]:
    """The design matrix and the offsets, not standardised."""
    conformed = spec.design.conform_cohort(cohort)
    return spec.design.build_matrix(conformed), spec.design.compute_offsets(conformed)


def _is_sparse(null: Fit, full: Fit, scorer: Scorer, cohort: Cohort) -> bool:
    """Whether too few patients or events inform the added terms for an asymptotic reference."""
    if full.df > _MAX_PARAMETERS_PER_PATIENT * full.n:
        return True
    null_sum, full_sum = (
        sum_squared_leverages(spec, spec.design.conform_cohort(cohort))
        for spec in (null.spec, full.spec)
    )
    excess = scorer.estimate_bartlett_excess(full_sum - null_sum, cohort.counts)
    # Separation is the extreme of a discrete statistic, whose tail needs a smaller excess.
    max_excess_per_df = _MAX_EXCESS_PER_DF / (4 if full.solution.divergence else 1)
    return bool(excess > max_excess_per_df * round(full.df - null.df))


def _simulate_statistics(
    null: Fit, smaller: Model, larger: Model, cohort: Cohort, resamples: int, seed: int
) -> np.ndarray:
    """The statistic of each cohort simulated from `null`, or NaN if it could not be refitted."""
    patients = sort_cohort(cohort, larger.parsed).expanded()
    problems = [model.build_problem(patients) for model in (smaller, larger)]
    conformed, unit_weights = null.spec.design.conform_cohort(patients), np.ones(len(patients))
    thetas = null.solution.theta[None]

    def simulate_statistic(seed_sequence: np.random.SeedSequence) -> float:
        random = np.random.default_rng(seed_sequence)
        outcome, logliks = simulate_outcomes(null.spec, thetas, conformed, random)[0], []
        for model, problem in zip((smaller, larger), problems, strict=True):
            coded = (outcome - problem.spec.outcome.centre) / problem.spec.outcome.scale
            if (refit := refit_resample(model, problem, unit_weights, coded)) is None:
                return np.nan
            logliks.append(refit.solution.loglik)
        return 2 * (logliks[1] - logliks[0])

    seeds = np.random.SeedSequence(seed).spawn(resamples)
    statistics = map_resamples(
        simulate_statistic, seeds, [1] * resamples, "Simulating", problem=problems[1]
    )
    return np.array(statistics)


def _test_by_simulation(
    statistic: float, df: int, simulated: np.ndarray, *, is_regular: bool
) -> LikelihoodRatio:
    """The parametric bootstrap's test. If `is_regular`, the statistic's limit is a chi-square."""
    finite = simulated[np.isfinite(simulated)]
    exceeding_count = np.sum(finite >= statistic - _STATISTIC_TOLERANCE)
    p = (1 + exceeding_count) / (len(finite) + 1)
    method = f"parametric bootstrap, {len(finite)} of {len(simulated)} resamples"
    if is_regular and len(finite) and not exceeding_count:
        method += ", with a chi-square tail"
        # Beyond the last resample, the tail is a chi-square's with at least the simulated mean.
        p = min(p, chdtrc(df, statistic / max(finite.mean() / df, 1)))
    return LikelihoodRatio(statistic, df, float(p), method)
