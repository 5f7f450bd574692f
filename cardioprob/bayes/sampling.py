"""Sampling a model's posterior: a search for its modes, then NUTS."""

import math
from dataclasses import replace

import numpy as np

from cardioprob.bayes.joint_prior import UserPriors, build_joint_prior
from cardioprob.bayes.priors import BayesianModel
from cardioprob.bayes.sample import Sample
from cardioprob.bayes.target import PosteriorTarget, build_target, find_dilation
from cardioprob.display.progress import create_progress_bar
from cardioprob.errors import ConvergenceError
from cardioprob.estimation.problem import Problem
from cardioprob.inference import nuts
from cardioprob.inference.modes import Mode, find_modes

_DEFAULT_PRIOR_DRAW_COUNT = 500


def sample_posterior(
    model: BayesianModel,
    problem: Problem,
    priors: UserPriors | None,
    *,
    draws: int,
    chains: int,
    seed: int,
) -> Sample:
    """Sample the posterior. With user `priors`, also take a short sample under the default ones."""
    prior = build_joint_prior(model, problem, priors)
    target = build_target(prior, problem)
    is_non_gaussian = prior.default.is_non_gaussian or bool(prior.distributions)
    result, modes = _sample_target(target, problem, is_non_gaussian, draws, chains, seed)
    default_moments = None
    if prior.distributions:
        default_moments = _estimate_default_moments(target, problem, chains)[:, : len(prior.blocks)]
    thetas, log_prior = _split_records(result)
    return Sample(
        thetas[..., problem.loss_function.slots],
        result.statistics,
        log_prior,
        seed,
        describe_unvisited_mode(modes, result.positions),
        prior,
        default_moments,
    )


def _split_records(result: nuts.Chains) -> tuple[np.ndarray, np.ndarray]:
    """The padded thetas and the log prior, as `PosteriorTarget.compute_record` joins them."""
    return result.records[..., :-1], result.records[..., -1]


def _sample_target(
    target: PosteriorTarget,
    problem: Problem,
    is_non_gaussian: bool,
    draws: int,
    chains: int,
    seed: int,
) -> tuple[nuts.Chains, list[Mode]]:
    """Find the posterior's modes, and start the chains at the one with the most mass."""
    starts = np.random.default_rng(0).normal(size=(6 if is_non_gaussian else 1, target.size))
    starts[0] = 0
    target = replace(target, dilation=find_dilation(target, problem))
    if not (modes := find_modes(target, starts)):
        raise ConvergenceError(
            "The posterior has no mode to start from. The model may fit the data exactly, or "
            "priors may exclude the parameter values that the data support."
        )
    is_non_gaussian = is_non_gaussian or target.dilation is not None
    iteration_count = draws + nuts.count_warm_up_iterations(is_non_gaussian)
    with create_progress_bar(chains * iteration_count, "Sampling") as bar:
        result = nuts.sample_chains(
            target,
            modes[0].position,
            modes[0].covariance_factor,
            draws=draws,
            chains=chains,
            seed=seed,
            is_non_gaussian=is_non_gaussian,
            gradient_cost=len(problem.cohort) * max(1, target.size / 10),
            report_progress=bar.update,
        )
    if not np.isfinite(result.records).all() or not result.statistics["acceptance_rate"].any():
        raise ConvergenceError(
            "The sampler accepted no proposal, or its draws are not finite. Check priors and the "
            "outcome."
        )
    return result, modes


def _estimate_default_moments(target: PosteriorTarget, problem: Problem, chains: int) -> np.ndarray:
    """Each parameter's posterior mean and SD under the default priors; NaN if sampling fails."""
    prior, draws = target.prior, math.ceil(_DEFAULT_PRIOR_DRAW_COUNT / chains)
    target = replace(target, are_user_priors_enabled=np.array(False))
    try:
        result, _ = _sample_target(target, problem, prior.default.is_non_gaussian, draws, chains, 0)
    except ConvergenceError:
        return np.full((2, len(prior.blocks)), np.nan)
    params = prior.param_transform.constrain(_split_records(result)[0])
    return np.array([params.mean(axis=(0, 1)), params.std(axis=(0, 1))])


def describe_unvisited_mode(modes: list[Mode], positions: np.ndarray) -> tuple[str, ...]:
    """A note on a mode with too few draws, which R-hat misses since all chains start at another."""
    masses = np.exp([mode.log_mass - modes[0].log_mass for mode in modes])
    masses /= masses.sum()
    draws = positions.reshape(-1, positions.shape[-1])
    for mode, mass in zip(modes[1:], masses[1:], strict=True):
        whitened = np.linalg.solve(mode.covariance_factor, (draws - mode.position).T)
        is_near = np.sum(whitened**2, axis=0) < 2 * len(mode.position)
        if mass > 0.01 and is_near.mean() < mass / 4:
            return (
                f"The posterior has a second mode, with roughly {mass:.0%} of the mass, which the "
                "chains seldom visited. Simplify the model, or give priors that rule one mode out.",
            )
    return ()
