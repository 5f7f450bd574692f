"""NumPyro's NUTS in whitened coordinates, as one compiled program that runs a chunk of draws.

The metric comes from the Hessian at the posterior mode, so a short warm-up is enough. Everything
that varies between runs is data: any number of draws, and any cohort of similar size, shares it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array
from numpyro.infer import NUTS
from numpyro.infer.hmc import HMCState
from numpyro.infer.hmc_util import dual_averaging

from cardioprob.inference import devices
from cardioprob.inference.diagnostics import MAX_TREE_DEPTH

_CHUNK_SIZE = 250
_CHUNK_COST = 5e6  # rows × gradients in one compiled call, which Ctrl-C cannot interrupt
_STATE_FIELDS = {  # by ArviZ's name of the statistic
    "diverging": "diverging",
    "n_steps": "num_steps",
    "acceptance_rate": "accept_prob",
    "energy": "energy",
    "lp": "potential_energy",
}
# Indices in the state of NumPyro's dual averaging, whose last element is the proximal centre.
_LOG_STEP, _MEAN_LOG_STEP, _PROXIMAL_CENTRE = 0, 1, 4


class Target(Protocol):
    """A posterior over an unconstrained vector. It is a pytree, so its arrays are arguments."""

    def compute_potential(self, position: Array) -> Array:
        """Minus the log density."""

    def compute_record(self, position: Array) -> Array:
        """The values that are stored for a draw."""


class Chains(NamedTuple):
    """Draws by chain and iteration: the positions, their records, and the sampler's statistics."""

    positions: np.ndarray
    records: np.ndarray
    statistics: dict[str, np.ndarray]


class _Whitening(NamedTuple):
    """``position = centre + covariance_factor @ z``."""

    centre: np.ndarray
    covariance_factor: np.ndarray


class _ChainState(NamedTuple):
    """What one chain carries from a chunk to the next."""

    z: np.ndarray
    step_size: np.ndarray
    adaptation: np.ndarray
    seed: np.ndarray


type _ChunkOutput = tuple[Array, Array, Array, Array]
"""Rows of z and the statistics; their records; the next step size; the adaptation's state."""
type _LoopState = tuple[HMCState, tuple[Array, ...], Array, Array]


def _run_chain_chunk(
    target: Target, whitening: _Whitening, settings: Array, start: _ChainState
) -> _ChunkOutput:
    (centre, factor), size = whitening, len(start.z)
    count, target_acceptance, is_adapting = settings[0].astype(int), settings[1], settings[2] > 0
    kernel = NUTS(
        potential_fn=jax.jit(lambda z: target.compute_potential(centre + factor @ z)),
        adapt_step_size=False,
        adapt_mass_matrix=False,
        max_tree_depth=MAX_TREE_DEPTH,
    )
    _, update_adaptation = dual_averaging()

    def run_transition(index: Array, carry: _LoopState) -> _LoopState:
        state, adaptation, log_step, rows = carry
        adapt_state = state.adapt_state._replace(step_size=jnp.exp(log_step))
        state = kernel.sample(state._replace(adapt_state=adapt_state), (), {})
        adaptation = update_adaptation(target_acceptance - state.accept_prob, adaptation)
        statistics = jnp.array([getattr(state, name) for name in _STATE_FIELDS.values()], float)
        rows = rows.at[index].set(jnp.concat([state.z, statistics]))
        return state, adaptation, jnp.where(is_adapting, adaptation[_LOG_STEP], log_step), rows

    state = kernel.init(jax.random.key(start.seed), 0, start.z)
    rows = jnp.zeros((_CHUNK_SIZE, size + len(_STATE_FIELDS)))
    carry = (state, tuple(start.adaptation), jnp.log(start.step_size), rows)
    _, adaptation, log_step, rows = lax.fori_loop(0, count, run_transition, carry)
    records = lax.map(target.compute_record, centre + rows[:, :size] @ factor.T)
    step_size = jnp.where(is_adapting, jnp.exp(log_step), start.step_size)
    return rows, records, step_size, jnp.stack(adaptation)


@partial(jax.jit, static_argnums=0)
def _run_chunk(
    is_batched: bool, target: Target, whitening: _Whitening, settings: Array, starts: _ChainState
) -> _ChunkOutput:
    run_chain = partial(_run_chain_chunk, target, whitening, settings)
    return devices.map_batch(run_chain, starts, together=is_batched)


@dataclass
class _Sampler:
    """The state of all chains between chunks."""

    target: Target
    whitening: _Whitening
    z: np.ndarray
    step_sizes: np.ndarray
    random: np.random.Generator
    gradient_cost: float
    report_progress: Callable[[int], object]

    def run_stage(self, chunk_sizes: list[int], target_acceptance: float | None = None) -> Chains:
        """Run chunks of these sizes, and adapt the step size if `target_acceptance` is given."""
        chain_count, size = self.z.shape
        seeds = self.random.integers(2**62, size=(len(chunk_sizes), chain_count))
        is_batched = devices.is_accelerated()
        groups = [slice(None)] if is_batched else [slice(c, c + 1) for c in range(chain_count)]
        run_group = partial(self._run_group, chunk_sizes, seeds, target_acceptance, is_batched)
        outputs = devices.map_threads(run_group, groups)
        rows, records = map(np.concatenate, zip(*outputs, strict=True))
        statistics = self._name_statistics(rows)
        statistics["step_size"] = np.broadcast_to(self.step_sizes[:, None], rows.shape[:2]).copy()
        if target_acceptance is not None:
            self.step_sizes[:] = np.exp(np.log(self.step_sizes).mean())
        centre, factor = self.whitening
        return Chains(centre + rows[..., :size] @ factor.T, records, statistics)

    @devices.float64
    def _run_group(
        self,
        chunk_sizes: list[int],
        seeds: np.ndarray,
        target_acceptance: float | None,
        is_batched: bool,
        group: slice,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows and records of some chains. A chunk is split if it would exceed its cost."""
        max_gradient_count = _CHUNK_COST / (self.gradient_cost + 300) * (100 if is_batched else 1)
        all_rows, all_records, mean_step_count = [], [], 16.0
        proximal_centres = np.log(2 * self.step_sizes[group, None])
        adaptation = np.pad(proximal_centres, ((0, 0), (_PROXIMAL_CENTRE, 0)))
        is_adapting = target_acceptance is not None
        for remaining, seed in zip(chunk_sizes, seeds[:, group], strict=True):
            while remaining:
                devices.check_not_cancelled()
                count = min(remaining, max(1, int(max_gradient_count / mean_step_count)))
                settings = np.array([count, target_acceptance or 0.0, is_adapting])
                starts = _ChainState(self.z[group], self.step_sizes[group], adaptation, seed)
                output = _run_chunk(is_batched, self.target, self.whitening, settings, starts)
                rows, records, self.step_sizes[group], adaptation = map(np.asarray, output)
                all_rows.append(rows[:, :count])
                all_records.append(records[:, :count])
                self.z[group] = rows[:, count - 1, : self.z.shape[1]]
                mean_step_count = self._name_statistics(rows[:, :count])["n_steps"].mean()
                remaining, seed = remaining - count, seed + 1
                self.report_progress(count * len(seed))
        if is_adapting:
            self.step_sizes[group] = np.exp(adaptation[:, _MEAN_LOG_STEP])
        return np.concatenate(all_rows, axis=1), np.concatenate(all_records, axis=1)

    def _name_statistics(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        columns = np.moveaxis(rows[..., self.z.shape[1] :], -1, 0)
        return dict(zip(_STATE_FIELDS, columns, strict=True))

    def update_whitening(self, positions: np.ndarray) -> None:
        """Estimate the covariance from all chains' draws, with shrinkage toward the current one."""
        (centre, factor), size = self.whitening, self.z.shape[1]
        z = np.linalg.solve(factor, (positions.reshape(-1, size) - centre).T)
        weight = z.shape[1] / (z.shape[1] + 5 * size)
        update = np.linalg.cholesky(weight * np.cov(z) + (1 - weight) * np.eye(size))
        self.whitening = _Whitening(centre, factor @ update)
        self.z = np.linalg.solve(update, self.z.T).T.copy()


def count_warm_up_iterations(is_non_gaussian: bool) -> int:
    """The number of iterations before the first stored draw."""
    return sum(_get_warm_up_stages(is_non_gaussian))


def _get_warm_up_stages(is_non_gaussian: bool) -> tuple[int, ...]:
    return (100, 250, 100) if is_non_gaussian else (100,)


def sample_chains(
    target: Target,
    centre: np.ndarray,
    covariance_factor: np.ndarray,
    *,
    draws: int,
    chains: int,
    seed: int,
    is_non_gaussian: bool,
    gradient_cost: float,
    report_progress: Callable[[int], object],
) -> Chains:
    """Sample, from a normal approximation with this centre and factor of the covariance.

    If `is_non_gaussian`, the warm-up is longer and also adapts the metric. After a divergence all
    draws are discarded and the run is repeated with a smaller step size, at most twice.
    `gradient_cost`, in rows of a small model, bounds the length of each compiled call.
    """
    random = np.random.default_rng(seed)
    z = random.normal(size=(chains, len(centre))) * (0.3 if is_non_gaussian else 1.0)
    whitening, step_sizes = _Whitening(centre, covariance_factor), np.full(chains, 0.5)
    sampler = _Sampler(target, whitening, z, step_sizes, random, gradient_cost, report_progress)
    chunk_sizes = [min(_CHUNK_SIZE, draws - start) for start in range(0, draws, _CHUNK_SIZE)]
    for target_acceptance in (0.9, 0.98, 0.998) if is_non_gaussian else (0.8, 0.95, 0.99):
        *metric_stages, final_stage = _get_warm_up_stages(is_non_gaussian)
        for iteration_count in metric_stages:
            warm_up = sampler.run_stage([iteration_count], target_acceptance)
            sampler.update_whitening(warm_up.positions[:, 20:])
        sampler.run_stage([final_stage], target_acceptance)
        result = sampler.run_stage(chunk_sizes)
        if not result.statistics["diverging"].any():
            break
        is_non_gaussian = True
    result.statistics["lp"] *= -1
    return result
