"""Means under frequency weights, with their variances and 95% intervals."""

import numpy as np
from scipy.special import stdtrit

Z95 = 1.959963984540054


def sum_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The sum of products over the last axis."""
    # np.vecdot runs each long row on BLAS's threads, which doubles the time under CPU load.
    return np.einsum("...i,...i->...", left, right)


def compute_weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean over the last axis. A row of weight 0 is ignored, even with a non-finite value."""
    with np.errstate(invalid="ignore"):
        total = sum_products(weights, values)
        if np.isnan(total).any():
            total = sum_products(weights, np.where(weights > 0, values, 0))
        return total / weights.sum(axis=-1)


def subtract_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The values minus their weighted mean."""
    return values - compute_weighted_mean(values, weights)[..., None]


def compute_variance_of_mean(values: np.ndarray, weights: np.ndarray) -> float:
    """s² / n for one sample; NaN for a single patient."""
    patient_count = weights.sum()
    if patient_count <= 1:
        return np.nan
    mean_square = compute_weighted_mean(subtract_mean(values, weights) ** 2, weights)
    return float(mean_square / (patient_count - 1))


def compute_wald_interval(
    estimate: float,
    variance: float,
    *,
    df: float | None = None,
    limits: tuple[float, float] = (-np.inf, np.inf),
) -> tuple[float, float]:
    """The 95% normal interval, or Student's with `df`, clipped to `limits`."""
    half_width = (Z95 if df is None else stdtrit(df, 0.975)) * np.sqrt(variance)
    lower, upper = np.clip([estimate - half_width, estimate + half_width], *limits)
    return float(lower), float(upper)


def compute_wilson_interval(
    proportion: np.ndarray, patient_count: np.ndarray, critical: float = Z95
) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval for a proportion; 95% with the default `critical` value."""
    centre = (proportion * patient_count + critical**2 / 2) / (patient_count + critical**2)
    half_width = (
        critical
        * np.sqrt(proportion * (1 - proportion) * patient_count + critical**2 / 4)
        / (patient_count + critical**2)
    )
    return np.where(proportion > 0, centre - half_width, 0), np.where(
        proportion < 1, centre + half_width, 1
    )
