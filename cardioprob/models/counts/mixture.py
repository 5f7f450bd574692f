"""The shift that truncating the mixture adds to the zero logit: -log F(upper)."""

import numpy as np

from cardioprob.estimation.problem import Problem
from cardioprob.inference import pointwise
from cardioprob.models.counts.spec import CountSpec, cast_spec


def compute_zero_logits(
    spec: CountSpec, theta: np.ndarray, x: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Each row's logit of a structural zero, including the shift if it is enabled."""
    if not spec.indices.is_mixture_enabled(theta):
        return theta[spec.indices.zero_part] @ x + offsets[1]
    return pointwise.evaluate(spec.family, "zero_logit", theta[None], x, offsets)[0, 0]


def compute_shifts(
    spec: CountSpec, theta: np.ndarray, x: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Each row's shift."""
    without_zero_part = spec.indices.replace_zero_part(theta, 0.0)
    return compute_zero_logits(spec, without_zero_part, x, offsets) - offsets[1]


def enable_shift(problem: Problem, starts: list[np.ndarray]) -> list[np.ndarray]:
    """Convert starts of the count truncation to starts of the mixture truncation.

    The shift's least-squares fit is subtracted from the zero part, so that the proportion of zeros
    stays approximately the same.
    """
    spec, (x, offsets, _, _) = cast_spec(problem.spec), problem.screening_problem.read_rows()
    columns, converted = list(spec.parts[1]), []
    zero_indices = [spec.indices.get_zero_index(column) for column in columns]
    for start in starts:
        theta = spec.indices.switch_mixture(start, is_enabled=True)
        shifts = np.minimum(compute_shifts(spec, theta, x, offsets), 1e3)
        theta[zero_indices] -= np.linalg.lstsq(x[columns].T, shifts)[0]
        converted.append(theta)
    return converted
