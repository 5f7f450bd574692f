"""TZIDP as a statistician would write it: a NumPy likelihood and gradient under SciPy's BFGS."""

import numpy as np
from scipy import optimize, special


def build_loss(x, z, y, *, mixture: bool):
    """Minus the log-likelihood and its gradient in (natural and zero coefficients, √phi)."""
    counts = np.arange(100.0 if mixture else 4.0)
    t = special.xlogy(counts, counts) - counts
    h, rows, zero = t - special.gammaln(counts + 1), np.arange(len(y)), y == 0
    statistics = np.array([counts, -t])  # the derivatives of a log term in eta and in phi

    def compute_loss(theta):
        terms = (h - theta[-1] ** 2 * t)[:, None] + counts[:, None] * (theta[: len(x)] @ x)
        f = np.exp(terms - terms.max(axis=0))
        f /= f.sum(axis=0)
        pi, observed, means = special.expit(theta[len(x) : -1] @ z), f[y, rows], statistics @ f
        probability = pi * zero + (1 - pi) * observed
        by_count = (1 - pi) * observed / probability * (statistics[:, y] - means)
        by_pi = (zero - observed) / probability
        if mixture:
            mass = f[:4].sum(axis=0)
            total = pi + (1 - pi) * mass
            by_count -= (1 - pi) / total * (statistics[:, :4] @ f[:4] - mass * means)
            by_pi -= (1 - mass) / total
            probability /= total
        by_root = 2 * theta[-1] * by_count[1].sum()
        gradient = np.concatenate([x @ by_count[0], z @ (by_pi * pi * (1 - pi)), [by_root]])
        return -np.log(probability).sum(), -gradient

    return compute_loss


def maximise_from_start(compute_loss, start) -> float:
    """The log-likelihood at which BFGS ends."""
    return -optimize.minimize(compute_loss, start, jac=True, method="BFGS").fun
