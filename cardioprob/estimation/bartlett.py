"""How far a likelihood-ratio statistic's mean exceeds its degrees of freedom in a small cohort."""

import numpy as np

from cardioprob.data.cohort import Cohort
from cardioprob.design.matrix import iterate_chunks
from cardioprob.design.spec import DesignSpec


def sum_squared_leverages(spec: DesignSpec, cohort: Cohort) -> float:
    """Σ leverage² over the patients of a conformed cohort, for the unweighted design."""
    chunks = [chunk for _, chunk in iterate_chunks(cohort, 16384)]
    gram = np.zeros((len(spec.names),) * 2)
    for chunk in chunks:
        x = spec.build_matrix(chunk) * np.sqrt(chunk.counts)
        gram += x @ x.T
    scale = np.sqrt(np.diag(gram))[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh(gram / scale / scale.T)
    kept = eigenvalues > 1e-14 * eigenvalues[-1]
    whitening = (eigenvectors[:, kept] / scale / np.sqrt(eigenvalues[kept])).T
    total = sum(
        chunk.counts @ np.sum((whitening @ spec.build_matrix(chunk)) ** 2, axis=0) ** 2
        for chunk in chunks
    )
    return float(total)


def estimate_excess(squared_leverages: float, rare_fraction: float) -> float:
    """A bound on Bartlett's term for a design: Σ leverage² × (1 - v) / (6 v).

    v is the variance of a binary outcome with mean `rare_fraction`. For a logit with a constant
    risk, the bound is the term itself if the risk is one half or the design is a single factor.
    """
    variance = rare_fraction * (1 - rare_fraction)
    return squared_leverages * (1 - variance) / (6 * variance)
