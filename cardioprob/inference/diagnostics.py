"""Convergence diagnostics, LOO and containers from ArviZ. No other module imports it.

Inputs on which ArviZ would warn never reach it, since `warnings.catch_warnings` is not thread-safe.
"""

__lazy_modules__ = ["arviz_base", "arviz_stats.base", "xarray"]

from threading import Lock
from typing import NamedTuple

import arviz_base
import numpy as np
from arviz_stats.base import array_stats
from numpy.typing import ArrayLike
from xarray import DataTree

MAX_TREE_DEPTH = 10
MIN_LOO_DRAWS = 25  # a fifth of them form the tail, and a Pareto fit needs five
_NEGLIGIBLE_RANGE = 0.01  # of a row's log-likelihood, which bounds the error of its elpd
# ArviZ's ESS swaps the process's warning filters, and two threads could restore each other's.
_ESS_LOCK = Lock()


class Loo(NamedTuple):
    """Leave-one-out cross-validation by Pareto-smoothed importance sampling."""

    pointwise: np.ndarray
    pareto_k: np.ndarray


def compute_convergence(draws: np.ndarray) -> dict[str, np.ndarray]:
    """Rank-normalised split R-hat and bulk ESS, from draws by chain, iteration and quantity."""
    quantities, half = np.moveaxis(draws, -1, 0), draws.shape[1] // 2
    # R-hat needs two chains; the halves of a single chain are used instead.
    chains = quantities if len(draws) > 1 else quantities[:, 0, : 2 * half].reshape(-1, 2, half)
    with _ESS_LOCK, np.errstate(all="ignore"):  # a constant quantity correctly gives NaN
        r_hat = [float(array_stats.rhat(quantity)) for quantity in chains]
        ess = [float(array_stats.ess(quantity)) for quantity in quantities]
    return {"r_hat": np.array(r_hat), "ess": np.array(ess)}


def build_data_tree(
    groups: dict[str, dict[str, np.ndarray]],
    coords: dict[str, ArrayLike],
    dims: dict[str, list[str]],
) -> "DataTree":
    """A DataTree of these groups."""
    return arviz_base.from_dict(
        groups, sample_dims=["chain", "draw"], coords=coords, dims=dims, check_conventions=False
    )


def compute_efficiency(draws: np.ndarray) -> float:
    """ArviZ's relative efficiency, from draws by chain, iteration and quantity."""
    if len(draws) == 1:
        return 1.0
    with _ESS_LOCK, np.errstate(all="ignore"):
        ess = array_stats.ess(draws, chain_axis=0, draw_axis=1, method="mean", relative=True)
    return float(np.nan_to_num(ess, nan=1.0).mean())


def compute_pareto_threshold(draw_count: int) -> float:
    """ArviZ's `good_k`: the largest Pareto k at which this many draws give a reliable estimate."""
    return min(1 - 1 / np.log10(draw_count), 0.7)


def compute_loo(log_likelihood: np.ndarray, efficiency: float) -> Loo:
    """LOO from log-likelihoods by draw and row, and the draws' relative efficiency."""
    with np.errstate(all="ignore"):
        elpd, ranges = log_likelihood.mean(axis=0), np.ptp(log_likelihood, axis=0)
        pareto_k, is_variable = np.full_like(elpd, np.nan), np.isfinite(ranges) & (ranges > 1e-10)
        if is_variable.any():
            elpd[is_variable], pareto_k[is_variable], _ = array_stats.loo(
                log_likelihood.T[is_variable, None], r_eff=efficiency
            )
    # A row whose likelihood is constant has equal weights, whatever the shape of their tail.
    is_reliable = pareto_k <= compute_pareto_threshold(len(log_likelihood))
    pareto_k[~is_reliable & (ranges < _NEGLIGIBLE_RANGE)] = 0
    return Loo(elpd, np.where(np.isnan(pareto_k), np.inf, pareto_k))
