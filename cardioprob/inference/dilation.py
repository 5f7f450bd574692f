"""A change of the sampler's coordinates that dilates the neighbourhood of some hyperplanes.

An extreme outlier's likelihood falls from 1 to 0 as a slope crosses 0, over a distance far below
that slope's posterior SD. No step size suits both scales. So distances from such a hyperplane are
put on a log scale up to about one SD, and stay linear beyond.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from scipy.linalg import qr

_MAX_WIDTH = 0.5
_MIN_FACTOR = 3.0


class Dilation(NamedTuple):
    """Along each orthonormal column of `normals`, w maps to ``width asinh(sinh(w / width) / f)``.

    The distance w is from `origin`, and f is in `factors`. A factor of 1 is the identity.
    """

    origin: np.ndarray
    normals: np.ndarray
    widths: np.ndarray
    factors: np.ndarray

    def apply(self, position: Array) -> tuple[Array, Array]:
        """The original coordinates, and the log determinant of their Jacobian."""
        limit = jnp.log(self.factors) + 20  # beyond it the map is a shift, to rounding error
        distance = jnp.clip((position - self.origin) @ self.normals / self.widths, -limit, limit)
        ratio = jnp.sinh(distance) / self.factors
        derivatives = jnp.cosh(distance) / self.factors / jnp.hypot(1, ratio)
        displacement = self.normals @ (self.widths * (jnp.arcsinh(ratio) - distance))
        return position + displacement, jnp.log(derivatives).sum()


def fit_dilation(origin: np.ndarray, gradients: np.ndarray, sds: np.ndarray) -> Dilation | None:
    """The dilation for linear predictors that are 0 at `origin`, or None if none is steep.

    `gradients` has a column for each predictor, and `sds` their approximate posterior SDs.
    """
    size = len(origin)
    normals, triangular, pivots = qr(gradients, pivoting=True)
    pivots = pivots[:size]
    lengths = np.maximum(np.linalg.norm(gradients[:, pivots], axis=0), np.finfo(float).eps)
    widths, factors = np.ones((2, size))
    widths[: len(pivots)] = np.minimum(sds[pivots] / lengths, _MAX_WIDTH)
    factors[: len(pivots)] = widths[: len(pivots)] * np.abs(np.diag(triangular))
    is_steep = factors > _MIN_FACTOR
    if not is_steep.any():
        return None
    return Dilation(origin, normals, np.where(is_steep, widths, 1), np.where(is_steep, factors, 1))
