"""Profiles of a count model, which can leave a limit and fix a ratio to phi."""

from dataclasses import replace

import numpy as np

from cardioprob.estimation.profile import Profile
from cardioprob.inference.loss import LossFunction
from cardioprob.models.counts.mixture import enable_shift
from cardioprob.models.counts.spec import cast_spec


class CountProfile(Profile):
    """A profile in which the dispersion and the zero intercept are free, even if at a limit."""

    def is_searchable(self) -> bool:
        # Leaving a limit of the mixture changes what the other parameters mean.
        if self.solution.variant and cast_spec(self.problem.spec).family.mixture:
            return bool(np.any(self.form @ self.solution.free_directions))
        return super().is_searchable()

    def get_free_directions(self) -> np.ndarray:
        free = self.solution.free_directions
        if self.solution.variant == "merged":
            return free
        spec, limit_indices = cast_spec(self.problem.spec), []
        if spec.has_dispersion:
            limit_indices.append(spec.indices.dispersion_root)
        if spec.indices.zero_intercept is not None:
            limit_indices.append(spec.indices.zero_intercept)
        fixed_indices = [index for index in limit_indices if not free[index].any()]
        return np.hstack([free, np.eye(spec.size)[:, fixed_indices]])

    def list_starts(self, nearest: np.ndarray) -> list[np.ndarray]:
        if self.solution.variant == "merged":
            return super().list_starts(nearest)
        return [nearest, *self._list_inflated_starts(nearest)]

    def _list_inflated_starts(self, theta: np.ndarray) -> list[np.ndarray]:
        """A start with pi > 0 if the fit has pi = 0, where the gradient in the zero part is 0."""
        spec = cast_spec(self.problem.spec)
        intercept = spec.indices.zero_intercept
        if intercept is None or self.solution.free_directions[intercept].any():
            return []
        starts = [spec.indices.replace_zero_part(theta, -2.5)]
        return enable_shift(self.problem, starts) if spec.family.mixture else starts


class RatioProfile(CountProfile):
    """A coefficient of log mu in the double Poisson, which is an element of theta over phi."""

    def restrict_loss(self, start: np.ndarray, value: float) -> tuple[LossFunction, np.ndarray]:
        # The term becomes an offset, which the family multiplies by phi.
        rows = self.problem.read_rows()
        rows.offsets[0] += value * self.direction[: len(rows.x)] @ rows.x
        problem = replace(self.problem, arrays=self.problem.arrays.refill(rows))
        return problem.loss_function, start - self.direction * (self.form @ start)

    def restore_theta(self, restricted: np.ndarray, value: float) -> np.ndarray:
        family = self.problem.spec.family
        phi = family.name_scalars(family.split_theta(restricted)[1])["phi"]
        return restricted + self.direction * value * phi
