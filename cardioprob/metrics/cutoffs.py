"""A cut-off in the score's own units, and its bootstrap intervals."""

from dataclasses import dataclass, field
from decimal import ROUND_FLOOR, Context
from numbers import Integral

import numpy as np
import pandas as pd

from cardioprob.errors import DataError
from cardioprob.metrics.score_counts import ScoreCounts
from cardioprob.metrics.thresholds import Criterion, compute_youden_criterion, select_best_point

_BLOCK_SIZE = 2**16  # Resampled counts per block.


@dataclass(frozen=True, eq=False, repr=False)
class CutoffBootstrap:
    """95% percentile intervals for a cut-off that was chosen again in every resample.

    Attributes
    ----------
    table : DataFrame
        `estimate`, `lower` and `upper` of the threshold and of its four accuracies.
    resamples, unattained : int
        Resamples drawn, and those excluded because they lacked a class or did not attain the PPV.
    notes : tuple of str
    """

    table: pd.DataFrame
    resamples: int
    unattained: int
    notes: tuple[str, ...]

    @property
    def interval(self) -> tuple[float, float]:
        """The interval of the threshold."""
        lower, upper = self.table[["lower", "upper"]].loc["threshold"].to_numpy()
        return float(lower), float(upper)

    def __repr__(self) -> str:
        title = f"95% intervals from {self.resamples:,} resamples"
        return append_notes([title, self.table.to_string(float_format="{:.6g}".format)], self.notes)


@dataclass(frozen=True, repr=False)
class Cutoff:
    """A patient is positive when ``score <operator> threshold``.

    Attributes
    ----------
    threshold : float
        An observed value of the score, in its own units.
    operator : {"≥", "≤"}
    sensitivity, specificity, ppv, npv : float
        Measured on the patients used to select the cut-off. `npv` is NaN if none is negative.
    notes : tuple of str

    Examples
    --------
    >>> from cardioprob.metrics.roc import roc
    >>> roc([1, 1, 0, 1, 0, 0], [20, 25, 30, 35, 50, 60], "lower").at_ppv(0.7)
    score ≤ 35: sensitivity 1.000, specificity 0.667, PPV 0.750, NPV 1.000
    """

    threshold: float
    sensitivity: float
    specificity: float
    ppv: float
    npv: float
    operator: str
    name: str
    notes: tuple[str, ...]
    _counts: ScoreCounts = field(compare=False)
    _criterion: Criterion = field(compare=False)

    @property
    def rule(self) -> str:
        """The rule as text, such as ``ejection_fraction ≤ 30``."""
        return f"{self.name} {self.operator} {self._format_threshold()}"

    @property
    def _sign(self) -> int:
        return 1 if self.operator == "≥" else -1

    def _format_threshold(self) -> str:
        """A short threshold in full; a long one to as few digits as select the same patients."""
        sign, scores = self._sign, self._counts.values
        exact = sign * self.threshold
        highest_negative = scores.max(where=scores < exact, initial=-np.inf)
        is_short = exact.is_integer() or float(f"{exact:.6g}") == exact
        candidates = (
            float(Context(digits, ROUND_FLOOR).create_decimal(repr(exact)))
            for digits in range(17 if is_short else 4, 18)
        )
        return str(
            sign * next(value for value in candidates if value > highest_negative)
        ).removesuffix(".0")

    def bootstrap(self, *, resamples: int = 2000, seed: int = 0) -> CutoffBootstrap:
        """Resample the patients, and choose the cut-off again each time.

        The classes are not stratified, because the PPV and NPV vary with the prevalence.
        """
        if not isinstance(resamples, Integral) or resamples < 1:
            raise DataError(f"resamples must be an integer >= 1; got {resamples!r}.")
        draws = _resample_cutoffs(self._counts, self._sign, self._criterion, resamples, seed)
        table = pd.DataFrame(
            {name: (getattr(self, name), *_compute_percentiles(draws[name])) for name in draws},
            index=["estimate", "lower", "upper"],
        ).T
        unattained = resamples - len(draws)
        notes = [
            "The accuracies are those of a cut-off chosen on the same patients: expect lower "
            "ones in new patients."
        ]
        if self._criterion is not compute_youden_criterion:
            notes.append("The PPV's interval cannot fall below the target, so it does not test it.")
        if unattained:
            reason = (
                ""
                if self._criterion is compute_youden_criterion
                else "could not attain the PPV or "
            )
            notes.append(
                f"{unattained:,} of {resamples:,} resamples {reason}lacked a class. The "
                "intervals describe the others only."
            )
        if degenerate_names := ", ".join(table.index[table["lower"] == table["upper"]]):
            notes.append(
                f"An interval of no width ({degenerate_names}) does not mean a certain value."
            )
        return CutoffBootstrap(table, resamples, unattained, tuple(notes))

    def __repr__(self) -> str:
        line = (
            f"{self.rule}: sensitivity {self.sensitivity:.3f}, specificity "
            f"{self.specificity:.3f}, PPV {self.ppv:.3f}, NPV {self.npv:.3f}"
        )
        return append_notes([line], self.notes)


def append_notes(lines: list[str], notes: tuple[str, ...]) -> str:
    """Join a result's lines and its notes for printing."""
    return "\n".join([*lines, *(f"Note: {note}" for note in notes)])


def select_cutoff(counts: ScoreCounts, sign: int, criterion: Criterion, name: str) -> Cutoff | None:
    """The cut-off that maximises `criterion`, or None if it excludes them all."""
    point, tie_count = select_best_point(counts, sign, criterion)
    if not tie_count:
        return None
    notes = []
    if tie_count > 1:
        notes.append(f"{tie_count} cut-offs tie. This is the most sensitive of them.")
    if point["specificity"] == 0:
        notes.append("This cut-off calls every patient positive.")
    return Cutoff(
        **{key: float(value) for key, value in point.items()},
        operator="≥" if sign > 0 else "≤",
        name=name,
        notes=tuple(notes),
        _counts=counts,
        _criterion=criterion,
    )


def _resample_cutoffs(
    counts: ScoreCounts, sign: int, criterion: Criterion, resamples: int, seed: int
) -> pd.DataFrame:
    """The chosen cut-off of each resample that has one."""
    # Controls between two cases' scores fall on the same side of every possible cut-off.
    counts = counts.merge_runs(np.union1d(0, np.flatnonzero(counts.cases)))
    cells = np.concatenate([counts.cases, counts.controls])
    occupied, patient_count = np.flatnonzero(cells), cells.sum()
    rng = np.random.default_rng(seed)
    resamples_per_block = max(_BLOCK_SIZE // len(cells), 1)
    best_points = []
    for start in range(0, resamples, resamples_per_block):
        resampled = np.zeros((min(resamples_per_block, resamples - start), len(cells)))
        resampled[:, occupied] = rng.multinomial(
            int(patient_count), cells[occupied] / patient_count, size=len(resampled)
        )
        points, tie_count = select_best_point(
            ScoreCounts(counts.values, *np.split(resampled, 2, axis=1)), sign, criterion
        )
        best_points.append(np.column_stack(list(points.values()))[tie_count > 0])
    return pd.DataFrame(np.concatenate(best_points), columns=list(points))


def _compute_percentiles(draws: pd.Series) -> tuple[float, float]:
    """The 95% limits, rounded outwards to drawn values so that a threshold is an observed score."""
    return draws.quantile(0.025, "lower"), draws.quantile(0.975, "higher")
