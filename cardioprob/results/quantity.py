"""What is predicted for each patient: the expected outcome, or probabilities of its values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cardioprob.design.outcome import Level
from cardioprob.design.spec import DesignSpec
from cardioprob.errors import DataError
from cardioprob.results.estimate import Bounds

type Target = Level | Sequence[Level]
"""The `on` option: "mean", "probabilities", "multivessel", a value or a list of values."""


class Quantity(NamedTuple):
    """The expected outcome, or ``constant + mix @ P(values)`` for each row of `mix`."""

    values: np.ndarray | None = None
    mix: np.ndarray | None = None
    constant: float = 0.0

    def evaluate(
        self,
        spec: DesignSpec,
        thetas: np.ndarray,
        x: np.ndarray,
        offsets: np.ndarray,
        *,
        derivatives: bool = False,
    ) -> np.ndarray:
        """Values by theta, quantity and row; `derivatives` is as in `DesignSpec.evaluate`."""
        if self.values is None:
            values = spec.evaluate("mean", thetas, x, offsets, derivatives=derivatives)
            shift, scale = spec.outcome.centre, spec.outcome.scale
        else:
            outcomes = self.values[:, None]
            logs = spec.evaluate("log_prob", thetas, x, offsets, outcomes, derivatives=derivatives)
            if derivatives:
                values = np.exp(logs[0]) * np.concatenate([np.ones_like(logs[:1]), logs[1:]])
            else:
                values = np.exp(logs)
            if self.mix is not None:
                values = self.mix @ values
            shift, scale = self.constant, 1.0
        if (shift, scale) != (0, 1):
            values = values * scale
            values[: len(thetas)] += shift
        return values

    def get_bounds(self, spec: DesignSpec) -> Bounds:
        """The range of the quantity."""
        return spec.support.bounds if self.values is None else (0.0, 1.0)


def count_possible_values(spec: DesignSpec) -> int | None:
    """How many values the outcome can take, or None for an unbounded count."""
    if not spec.support.is_discrete:
        raise DataError("A continuous outcome has no probabilities. Use predict().")
    return spec.support.value_count


def list_outcome_values(spec: DesignSpec) -> list[Level]:
    """A discrete outcome's values; for an unbounded count, up to the largest in training."""
    value_count = count_possible_values(spec) or spec.outcome.largest + 1
    return list(spec.outcome.levels or range(value_count))


def parse_target(spec: DesignSpec, on: Target) -> tuple[list[str], Quantity]:
    """The labels and the quantity that `on` names."""
    keyword = on if isinstance(on, str) else None
    if keyword == "mean":
        return ["mean"], Quantity()
    value_count, levels = count_possible_values(spec), list_outcome_values(spec)
    if keyword == "probabilities":
        return [f"P({level})" for level in levels], Quantity(np.arange(len(levels)))
    if keyword == "multivessel":
        if value_count is not None and levels[:3] != [0, 1, 2]:
            raise DataError("'multivessel' is P(outcome ≥ 2), for an outcome of 0, 1, 2, …")
        return ["P(multivessel)"], Quantity(np.arange(2), -np.ones((1, 2)), 1.0)
    selected: list = list(dict.fromkeys(on)) if isinstance(on, list | tuple | range) else [on]
    are_counts = value_count is None and all(
        isinstance(value, int | np.integer) and value >= 0 for value in selected
    )
    if not selected or not (are_counts or all(value in levels for value in selected)):
        raise DataError(
            f"`on` must be 'mean', 'probabilities', 'multivessel' or among {levels}; got {on!r}."
        )
    codes = np.array(selected if are_counts else [levels.index(value) for value in selected])
    return [f"P({', '.join(map(str, selected))})"], Quantity(codes, np.ones((1, len(codes))))
