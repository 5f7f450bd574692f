"""The log-likelihood of a peer that returns only fitted means."""

import numpy as np
from scipy import special


def compute_loglik(kind: str, y: np.ndarray, mean: np.ndarray) -> float:
    if kind == "linear":
        return -len(y) / 2 * np.log(2 * np.pi * np.e * np.mean((y - mean) ** 2))
    if kind == "logit":
        return np.log(np.where(y == 1, mean, 1 - mean)).sum()
    return np.sum(y * np.log(mean) - mean - special.gammaln(y + 1))
