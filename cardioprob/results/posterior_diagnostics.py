"""Whether a posterior's draws are reliable, and how much they depend on the prior."""

import numpy as np
import pandas as pd

from cardioprob.bayes.sample import Sample
from cardioprob.inference.diagnostics import MAX_TREE_DEPTH

_MAX_R_HAT = 1.01
_MIN_ESS = 400
_MAX_PRIOR_SHIFT = 1.0
_MIN_SD_RATIO = 0.5
_MAX_LISTED_NAMES = 8


def describe_sampler_problems(sample: Sample, summary: pd.DataFrame) -> list[str]:
    """Notes on divergences, tree depth, R-hat and the effective sample size."""
    notes = list(sample.notes)
    if divergence_count := int(sample.statistics["diverging"].sum()):
        notes.append(
            f"{divergence_count:,} transitions diverged even with small steps, so the draws may be "
            "biased. Use tighter priors or a simpler model."
        )
    if saturated_count := int(np.sum(sample.statistics["n_steps"] >= 2**MAX_TREE_DEPTH - 1)):
        notes.append(
            f"{saturated_count:,} transitions reached the maximum tree depth of {MAX_TREE_DEPTH}, "
            "so the chains may not have explored the posterior. Use tighter priors or a simpler "
            "model."
        )
    if (is_unconverged := ~(summary["r_hat"] < _MAX_R_HAT)).any():
        notes.append(
            f"R-hat is up to {summary['r_hat'].max():.3f} ({_format_names(is_unconverged)}): the "
            "chains disagree. Take more draws; if it stays high, simplify the model."
        )
    if (has_low_ess := summary["ess"] < _MIN_ESS).any():
        notes.append(
            f"The effective sample size is as low as {summary['ess'].min():.0f} "
            f"({_format_names(has_low_ess)}). Take more draws, until it passes {_MIN_ESS}."
        )
    return notes


def tabulate_prior_sensitivity(sample: Sample, draws: pd.DataFrame) -> pd.DataFrame:
    """The table of `Posterior.prior_sensitivity`, from the named parameters' `draws`."""
    mean, sd, log_prior = draws.mean(), draws.std(), sample.log_prior.ravel()
    shift = (log_prior - log_prior.mean()) @ ((draws - mean) / sd) / len(draws)
    moments = sample.default_moments
    default_mean, default_sd = (mean, sd) if moments is None else moments
    distance, sd_ratio = (mean - default_mean) / sd, sd / default_sd
    # A strong prior on one parameter can also move another without narrowing it.
    is_informative = (sd_ratio < 0.9).any()
    shift = shift.mask(is_informative & (distance.abs() > shift.abs()), distance)
    is_sensitive = (shift.abs() > _MAX_PRIOR_SHIFT) | (sd_ratio < _MIN_SD_RATIO)
    return pd.DataFrame({"shift": shift, "sd_ratio": sd_ratio, "sensitive": is_sensitive})


def describe_prior_sensitivity(sensitivity: pd.DataFrame) -> list[str]:
    """Notes on the parameters that the prior shifts or narrows."""
    notes = []
    if (is_shifted := sensitivity["shift"].abs() > _MAX_PRIOR_SHIFT).any():
        notes.append(
            f"The prior moves {_format_names(is_shifted)} by more than a posterior standard "
            "deviation. See prior_sensitivity(), and try other priors."
        )
    if (is_narrowed := sensitivity["sensitive"] & ~is_shifted).any():
        notes.append(
            f"The prior, more than the data, decides the interval of {_format_names(is_narrowed)}. "
            "See prior_sensitivity(), and try other priors."
        )
    return notes


def _format_names(mask: pd.Series) -> str:
    names = list(mask.index[mask])
    if len(names) > _MAX_LISTED_NAMES:
        names = [*names[:_MAX_LISTED_NAMES], "…"]
    return ", ".join(names)
