"""Checks of a user's family, whose mistakes would otherwise give wrong numbers silently."""

import copy
import hashlib
from collections.abc import Mapping
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cardioprob.errors import DataError
from cardioprob.inference.devices import float64
from cardioprob.likelihoods import POSITIVE, REAL, UNIT_INTERVAL, Family
from cardioprob.likelihoods.family import Params
from cardioprob.likelihoods.support import Binary, Counts, Interval

_INVERSE_LINKS = {"identity": lambda eta: eta, "log": jnp.exp, "logit": jax.nn.sigmoid}
_DRAW_COUNT = 20_000
_MAX_Z = 6.0
_MAX_PROBABILITY_ERROR = _MAX_Z * 0.5 / _DRAW_COUNT**0.5
_GRID_POINTS = 1001
_MAX_VARIANCE_SHARE = 0.05  # of one draw; with heavier tails, the draws' mean is unreliable
_PROBE_ETA = 0.7


class _Simulation(NamedTuple):
    """Draws at one parameter value, and what the family's other methods give there."""

    draws: np.ndarray
    mean: np.ndarray
    grid: np.ndarray
    log_probs: np.ndarray
    split_log_probs: np.ndarray
    log_tails: np.ndarray | None


@float64
def freeze_family(family: Family) -> Family:
    """A checked copy, which equals another family only if both compute the same functions."""
    _check_declarations(family)
    if family.is_built_in:
        return family
    frozen = copy.deepcopy(family)
    object.__setattr__(frozen, "_digest", _compute_digest(frozen))
    _check_consistency(frozen)
    return frozen


def _check_declarations(family: Family) -> None:
    if not isinstance(family, Family):
        is_class = isinstance(family, type) and issubclass(family, Family)
        given = f"the class {family.__name__}, without ()" if is_class else repr(family)
        raise DataError(f"family must be an instance of a subclass of cp.Family; got {given}.")
    name, intervals = type(family).__name__, (REAL, POSITIVE, UNIT_INTERVAL)
    if not (isinstance(family.support, Binary | Counts) or family.support in intervals):
        raise DataError(
            f"{name}.support must be REAL, POSITIVE, UNIT_INTERVAL, BINARY or COUNTS from "
            f"cp.likelihoods; got {family.support!r}. For ordered classes, use cp.Ordinal."
        )
    is_valid = isinstance(family.params, Mapping) and not family.switches
    if not is_valid or any(interval not in intervals for interval in family.params.values()):
        raise DataError(
            f"{name}.params must map each name to REAL, POSITIVE or UNIT_INTERVAL from "
            f"cp.likelihoods; got {family.params!r}. For our count families, use cp.Count."
        )
    if isinstance(family.linear_params, str) or {*family.linear_params} & {*family.params}:
        raise DataError(
            f"{name}.linear_params must be a tuple of names that are not in params; got "
            f"{family.linear_params!r}."
        )
    if family.link is not None and family.link not in _INVERSE_LINKS:
        raise DataError(f"{name}.link must be None or in {[*_INVERSE_LINKS]}; got {family.link!r}.")


def _build_probe(
    family: Family, row_count: int, eta_sign: int = 1, scalar_sign: int = 1
) -> tuple[Array, Params]:
    """Arguments at which no two parameters are equal, and none is 1."""
    predictors = eta_sign * _PROBE_ETA / np.arange(1, family.predictor_count + 1)
    scalars = scalar_sign * 0.9 / np.arange(1, family.scalar_count + 1)
    zeros = np.zeros((family.predictor_count, row_count))
    # On NumPy arrays this compiles nothing.
    arguments = jax.tree.map(np.asarray, (predictors[:, None] + zeros, zeros, scalars))
    return jax.device_put(family.build_arguments(*arguments))


def _evaluate_methods(
    family: Family, outcome: Array, eta: Array, params: Params
) -> dict[str, Array]:
    values = {
        "log_prob": family.log_prob(outcome, eta, params),
        "log_kernel": family.log_kernel(outcome, eta, params),
        "mean": family.mean(eta, params),
        "sample": family.sample(jax.random.key(0), eta, params),
    }
    if (log_tails := _try_log_tails(family, outcome, eta, params)) is not None:
        values["cdf"] = log_tails[0]
    return values


def _try_log_tails(family: Family, outcome: Array, eta: Array, params: Params) -> Array | None:
    try:
        return family.log_tails(outcome, eta, params)
    except DataError:  # the family has no cdf
        return None


def _compute_digest(family: Family) -> str:
    """A hash of the traced methods, which covers any attribute or global value that they read."""
    name, row_count = type(family).__name__, 3
    trace = jax.make_jaxpr(partial(_evaluate_methods, family), return_shape=True)
    try:
        jaxpr, shapes = trace(np.ones(row_count), *_build_probe(family, row_count))
    except jax.errors.JAXTypeError as error:
        raise DataError(
            f"JAX cannot trace the methods of {name}. Use jax.numpy and jax.scipy in place of "
            "NumPy and SciPy, and jnp.where in place of `if`."
        ) from error
    except DataError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise DataError(f"A method of {name} raised {error!r} when it was traced.") from error
    for method, result in shapes.items():
        if result.shape != (row_count,):
            raise DataError(
                f"{name}.{method} must return one value for each element of eta; got shape "
                f"{result.shape} for eta of shape ({row_count},)."
            )
    declarations = family.support, dict(family.params), family.linear_params, family.link
    digest = hashlib.sha256(f"{declarations} {jaxpr}".encode())
    for constant in jaxpr.consts:
        digest.update(np.asarray(constant).tobytes())
    return digest.hexdigest()


@partial(jax.jit, static_argnums=0)
def _draw_outcomes(family: Family, eta: Array, params: Params) -> Array:
    return family.sample(jax.random.key(0), eta, params)


@partial(jax.jit, static_argnums=0)
def _evaluate_grid(
    family: Family, outcome: Array, eta: Array, params: Params
) -> tuple[Array, Array, Array, Array | None]:
    return (
        family.mean(eta, params)[0],
        family.log_prob(outcome, eta, params),
        family.log_kernel(outcome, eta, params) + family.log_constant(outcome),
        _try_log_tails(family, outcome, eta, params),
    )


def _simulate(family: Family, signs: tuple[int, ...]) -> _Simulation:
    """Draws, and the other methods' values on a grid between the draws' quartiles."""
    draws = _draw_outcomes(family, *_build_probe(family, _DRAW_COUNT, *signs))
    ordered = np.sort(np.asarray(draws, float))
    grid = ordered[np.linspace(_DRAW_COUNT // 4, 3 * _DRAW_COUNT // 4, _GRID_POINTS, dtype=int)]
    if family.support.is_discrete:
        grid = np.minimum(grid[0] + np.arange(_GRID_POINTS), grid[-1])
    values = _evaluate_grid(family, grid, *_build_probe(family, _GRID_POINTS, *signs))
    mean, *on_grid = jax.tree.map(np.asarray, values)
    return _Simulation(ordered, mean, grid, *on_grid)


@lru_cache(maxsize=256)
def _check_consistency(family: Family) -> None:
    """Compare the density, the mean and the cdf with the draws, at four parameter values.

    A value is skipped if the mean there is impossible, as a log link's can be for a binary outcome.
    """
    name, (lower, upper), is_checked = type(family).__name__, family.support.bounds, False
    for signs in product((1, -1), repeat=2):
        simulation = _simulate(family, signs)
        if not lower <= simulation.mean <= upper:
            continue
        with np.errstate(all="ignore"):
            fault, is_checked = _find_inconsistency(family, simulation, signs[0] * _PROBE_ETA), True
        if fault:
            eta, params = _build_probe(family, 1, *signs)
            arguments = {"eta": eta, **params}.items()
            values = ", ".join(f"{key}={np.ravel(value)[0]:.3g}" for key, value in arguments)
            raise DataError(f"{name} is inconsistent at {values}: {fault}.")
    if not is_checked:
        raise DataError(f"{name}.mean is NaN or outside its support at eta=±{_PROBE_ETA}.")


def _find_inconsistency(family: Family, simulation: _Simulation, eta: float) -> str | None:
    draws, mean, grid, log_probs, split_log_probs, log_tails = simulation
    lower, upper = family.support.bounds
    is_integer = np.array_equal(draws, np.floor(draws))
    if not lower <= draws[0] <= draws[-1] <= upper or (
        family.support.is_discrete and not is_integer
    ):
        return "sample gives values outside its support"
    if draws[0] == draws[-1]:
        return "sample gives every patient the same value; pass it eta.shape"
    if not np.allclose(log_probs, split_log_probs):
        return "log_prob is NaN, or differs from the inherited log_kernel and log_constant"
    densities = np.exp(log_probs)
    mass = np.trapezoid(densities, grid)
    if family.support.is_discrete:
        mass = densities[np.unique(grid, return_index=True)[1]].sum()
    fraction = np.mean((grid[0] <= draws) & (draws <= grid[-1]))
    if not abs(mass - fraction) < _MAX_PROBABILITY_ERROR:
        return (
            f"log_prob gives a probability of {mass:.3g} to the outcomes from {grid[0]:.3g} to "
            f"{grid[-1]:.3g}, and sample gives {fraction:.3g}. log_prob must include its constants"
        )
    squares = (draws - draws.mean()) ** 2
    has_light_tails = squares.max() < _MAX_VARIANCE_SHARE * squares.sum()
    if has_light_tails and not abs(draws.mean() - mean) <= _MAX_Z * draws.std() / _DRAW_COUNT**0.5:
        return f"mean gives {mean:.4g}, and the draws of sample average {draws.mean():.4g}"
    if family.link and not np.isclose(mean, _INVERSE_LINKS[family.link](eta)):
        return f"mean does not follow link={family.link!r}; correct it, or set link = None"
    fractions_below = np.searchsorted(draws, grid) / _DRAW_COUNT
    if log_tails is not None and not np.allclose(
        np.exp(log_tails[0]), fractions_below, rtol=0, atol=_MAX_PROBABILITY_ERROR
    ):
        return "cdf differs from the distribution of sample"
    return None


@float64
def compute_signature(family: Family) -> np.ndarray:
    """Values of `log_prob` and `mean` that identify a family in a saved file.

    Saved files hold them, so these arguments and those of `_build_probe` must never change.
    """
    outcome = np.array([-7.0, -3.0, -1.0, -0.3, 0.4, 1.0, 2.0, 4.0, 7.0])
    if isinstance(family.support, Interval):
        outcome = family.support.constrain(outcome)
    else:
        outcome = np.minimum(np.floor(np.exp(outcome)), family.support.bounds[1])
    return np.asarray(_evaluate_signature(family, outcome))


@partial(jax.jit, static_argnums=0)
def _evaluate_signature(family: Family, outcome: Array) -> Array:
    eta, params = _build_probe(family, len(outcome))
    eta *= jnp.linspace(0.5, 3, len(outcome))
    return jnp.concat([family.log_prob(outcome, eta, params), family.mean(eta, params)])
