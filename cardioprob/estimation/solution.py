"""The result of maximising a likelihood."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from cardioprob.design.spec import DesignSpec
from cardioprob.errors import ConvergenceError
from cardioprob.estimation.satterthwaite import Satterthwaite
from cardioprob.inference.divergence import Divergence
from cardioprob.inference.optimisation import Maximum


class RobustErrors(NamedTuple):
    """How a sandwich covariance was estimated, and the parameters that it gives no error."""

    description: str
    withheld: tuple[str, ...] = ()
    satterthwaite: Satterthwaite | None = None


@dataclass(frozen=True, eq=False)
class Solution:
    """A maximum or a named limit. The first four fields are as in `Maximum`.

    `limits` gives the parameters that are at ±infinity or 0, and NaN for those that the data leave
    undetermined. `variant` names another set of parameters, where a limit needs one. `dof` is that
    of Student's t. Where parameters are infinite, `theta` is a finite surrogate, and predictions
    come from `divergence`. A model with further statistics has a subclass.
    """

    theta: np.ndarray
    covariance_factor: np.ndarray
    flat_directions: np.ndarray
    free_directions: np.ndarray
    loglik: float
    df: float
    dof: float = np.inf
    variant: str = ""
    limits: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    divergence: Divergence | None = None
    robust: RobustErrors | None = None

    @classmethod
    def from_maximum(
        cls,
        found: Maximum,
        df: float,
        *,
        variant: str = "",
        limits: dict[str, float] | None = None,
        notes: tuple[str, ...] = (),
        divergence: Divergence | None = None,
    ) -> Self:
        """The solution at a maximum, which must have converged."""
        require_converged(found.converged)
        return cls(
            found.theta,
            found.covariance_factor,
            found.flat_directions,
            found.free_directions,
            found.curvature.constant - found.curvature.value,
            df,
            variant=variant,
            limits=limits or {},
            notes=notes,
            divergence=divergence,
        )

    @property
    def status(self) -> str:
        """``"converged"``, or ``"boundary"`` if the maximum lies at a limit."""
        return "boundary" if self.limits else "converged"

    @property
    def has_infinite_limit(self) -> bool:
        """Whether a parameter is at ±infinity."""
        return bool(np.isinf(list(self.limits.values())).any())

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * self.df - 2 * self.loglik

    def compute_bic(self, patient_count: int) -> float:
        """The Bayesian information criterion."""
        return float(np.log(patient_count)) * self.df - 2 * self.loglik

    def apply_limit[S: DesignSpec](self, spec: S, *, classify_all: bool = False) -> S:
        """The spec that gives exact limits at this solution. See `Divergence`."""
        if self.divergence is None:
            return spec
        return replace(spec, divergence=replace(self.divergence, classify_all=classify_all))


def require_converged(converged: bool) -> None:
    """Refuse to return a fit that is neither a maximum nor a limit."""
    if not converged:
        raise ConvergenceError(
            "The search reached neither a maximum nor a limit that can be named. Look for "
            "extreme values in the data, use fewer terms, or use sample(), whose priors keep "
            "estimates finite."
        )
