"""The solution of a count model, with the parameters that are at a limit."""

import numpy as np

from cardioprob.design.transform import ParameterTransform
from cardioprob.estimation.limits import Supremum, resolve_nonlinear_limit
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.solution import Solution
from cardioprob.inference.optimisation import Maximum
from cardioprob.likelihoods.counts import LARGEST_SHIFT
from cardioprob.models.counts import messages
from cardioprob.models.counts.indices import INFINITE_PREDICTOR, INTERCEPT_COLUMN
from cardioprob.models.counts.mixture import compute_zero_logits
from cardioprob.models.counts.runs import Candidate
from cardioprob.models.counts.separation import resolve_count_separation
from cardioprob.models.counts.spec import cast_spec
from cardioprob.models.counts.variants import build_transform

_NO_INFLATION_LOGIT = -10 * LARGEST_SHIFT  # pi is exactly 0, however improbable a count of 0 is


def build_solution(problem: Problem, best: Candidate, others: list[Candidate]) -> Solution:
    """The solution at the best candidate, with every limit named and explained in a note."""
    spec, zero_part = cast_spec(problem.spec), best.restriction.zero_part
    is_dispersion_zero = spec.has_dispersion and best.theta[spec.indices.dispersion_root] == 0
    variant = ""
    if zero_part == "merged":
        variant = "merged"
    elif is_dispersion_zero and spec.kernel.is_eta_scaled:
        variant = "natural"
    transform = build_transform(spec, variant)
    maximum, divergence, limits = _resolve_flat_directions(problem, transform, best.maximum)
    count_size, coefficient_count = len(spec.parts[0]), sum(map(len, spec.parts))
    if limits.get("phi") == np.inf:
        limits |= dict.fromkeys(transform.names[:count_size], np.nan)
    notes = messages.describe_divergence(limits, is_truncated=spec.family.upper is not None)
    notes += messages.describe_step(best)
    if zero_part == "none" and spec.family.inflated:
        limits |= dict.fromkeys(transform.names[count_size:coefficient_count], np.nan)
        limits["zero.Intercept"] = -np.inf
        notes += (messages.NO_INFLATION,)
        theta = spec.indices.replace_zero_part(maximum.theta, _NO_INFLATION_LOGIT)
        maximum = maximum._replace(theta=theta)
    elif zero_part == "intercept":
        limits |= {f"zero.{spec.names[column]}": np.nan for column in spec.get_slope_columns(1)}
        notes += (messages.CONSTANT_ZERO_PART,)
    elif zero_part == "ridge":
        limits, notes = dict.fromkeys(transform.names, np.nan), (messages.RIDGE,)
    if is_dispersion_zero:
        limits |= dict.fromkeys(spec.family.params, 0.0)
    if zero_part == "merged":
        if best.theta[INTERCEPT_COLUMN] == INFINITE_PREDICTOR:
            limits["Intercept"] = np.inf
        notes += (messages.MERGED_LIMIT.format(limit=spec.kernel.merged_limit.description),)
    elif is_dispersion_zero:
        notes += (spec.kernel.zero_dispersion_note,)
    notes += messages.describe_other_maxima(best, others)
    df = coefficient_count + spec.family.scalar_count
    return Solution.from_maximum(
        maximum, df, variant=variant, limits=limits, notes=notes, divergence=divergence
    )


def _resolve_flat_directions(
    problem: Problem, transform: ParameterTransform, maximum: Maximum
) -> Supremum:
    """Separation, or else a nonlinear limit that involves the dispersion or the mixture's shift."""
    if not maximum.flat_directions.shape[1]:
        return Supremum(maximum, None, {})
    spec, (x, offsets, _, _) = cast_spec(problem.spec), problem.read_rows()
    predictors = [maximum.theta[spec.indices.count_part] @ x]
    if spec.family.inflated:
        predictors.append(compute_zero_logits(spec, maximum.theta, x, offsets))
    separation = resolve_count_separation(problem, transform, maximum, np.array(predictors))
    if separation is not None and separation.divergence is not None:
        # Under the mixture, the zero logit diverges wherever mu → ∞.
        eta_rates = separation.divergence.direction[spec.indices.count_part] @ x
        if not (spec.indices.is_mixture_enabled(maximum.theta) and eta_rates.max() > 0.5):
            return separation
    return resolve_nonlinear_limit(problem, transform, maximum)
