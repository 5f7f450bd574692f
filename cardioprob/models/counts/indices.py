"""The indices of a count model's parameters in theta."""

import numpy as np

from cardioprob.design.spec import DesignSpec
from cardioprob.likelihoods.counts import LARGEST_SHIFT, CountFamily

INFINITE_PREDICTOR = 40.0
"""The finite surrogate of an infinite linear predictor: 1 + exp(-40) rounds to 1."""

INTERCEPT_COLUMN = 0
"""The design column of the intercept, if there is one, and so its index in the count part."""


class ThetaIndices:
    """Theta is the count part, the zero part, the root of the dispersion and the mixture switch.

    Each part has an element for every design column. A family may lack all but the count part.
    """

    def __init__(self, spec: DesignSpec, family: CountFamily) -> None:
        self.is_mixture_family = family.mixture
        self.column_count = len(spec.names)
        self.count_part = slice(0, self.column_count)
        self.zero_part = slice(self.column_count, spec.coefficient_count)
        self.dispersion_root = spec.coefficient_count
        self.mixture_switch = spec.coefficient_count + family.scalar_count
        self.count_intercept = spec.get_intercept_column()
        self.count_slopes = spec.get_slope_columns()
        self.zero_intercept: int | None = None
        self.zero_slopes: list[int] = []
        if family.inflated:
            if (column := spec.get_intercept_column(1)) is not None:
                self.zero_intercept = self.get_zero_index(column)
            self.zero_slopes = [self.get_zero_index(column) for column in spec.get_slope_columns(1)]

    def get_zero_index(self, column: int) -> int:
        """The index of a design column's coefficient in the zero part."""
        return self.column_count + column

    def replace_zero_part(
        self, theta: np.ndarray, intercept: float, slopes: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """A copy of theta with this zero part. `slopes` are in the order of `zero_slopes`."""
        theta = theta.copy()
        theta[self.zero_part] = 0
        if self.zero_intercept is not None:
            theta[self.zero_intercept] = intercept
        theta[self.zero_slopes] = slopes
        return theta

    def remove_inflation(self, theta: np.ndarray) -> np.ndarray:
        """A copy of theta with pi = 0, even after the mixture's shift of the zero logit."""
        intercept = -INFINITE_PREDICTOR
        if self.is_mixture_family:
            intercept -= 10 * LARGEST_SHIFT
        return self.switch_mixture(self.replace_zero_part(theta, intercept), is_enabled=False)

    def switch_mixture(self, theta: np.ndarray, *, is_enabled: bool) -> np.ndarray:
        """A copy of theta with the mixture's shift enabled or disabled, if the family has one."""
        theta = theta.copy()
        if self.is_mixture_family:
            theta[self.mixture_switch] = is_enabled
        return theta

    def is_mixture_enabled(self, theta: np.ndarray) -> bool:
        """Whether the zero logit at theta includes the mixture's shift, -log F(upper)."""
        return self.is_mixture_family and bool(theta[self.mixture_switch])
