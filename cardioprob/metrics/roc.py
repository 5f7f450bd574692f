"""The ROC curve of one score, and the paired comparison of two."""

from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from cardioprob.errors import DataError
from cardioprob.metrics import delong
from cardioprob.metrics.cutoffs import Cutoff, append_notes, select_cutoff
from cardioprob.metrics.input_validation import ScoredRows, read_scored_rows
from cardioprob.metrics.moments import compute_wald_interval
from cardioprob.metrics.score_counts import ScoreCounts, count_by_score
from cardioprob.metrics.thresholds import (
    compute_operating_points,
    compute_ppv_criterion,
    compute_youden_criterion,
)

_MIN_CLASS_SIZE = 10  # With fewer patients in a class, DeLong's normal approximation is poor.


class Roc:
    """How well one score separates patients with the event from those without. See `roc`.

    Attributes
    ----------
    auc, se, dxy : float
        The area, DeLong's standard error of it, and Somers' Dxy = 2 AUC - 1.
    interval : tuple of float
        DeLong's 95% interval, clipped to [0, 1].
    n, events : int
        Patients used, and those of them with the event.
    dropped : Index
        Labels of the rows dropped for a missing outcome or score.
    name, direction, event
        The score's name, its direction of risk, and the outcome's value that is the event.
    notes : tuple of str
    """

    def __init__(self, rows: ScoredRows, direction: Literal["higher", "lower"]) -> None:
        self._rows = rows
        self._sign = 1 if direction == "higher" else -1
        self._counts = count_by_score(rows.outcome, self._sign * rows.score, rows.weights)
        self.name, self.direction, self.event = rows.score_name, direction, rows.levels[1]
        self.dropped = rows.dropped
        self.events = int(self._counts.cases.sum())
        self.n = self.events + int(self._counts.controls.sum())
        self.auc, variance = delong.compute_auc_and_variance(self._counts)
        self.se, self.dxy = variance**0.5, 2 * self.auc - 1
        self.interval = compute_wald_interval(self.auc, variance, limits=(0, 1))
        self.notes = self._build_notes()

    @cached_property
    def curve(self) -> pd.DataFrame:
        """`threshold`, `sensitivity`, `specificity`, `ppv` and `npv` at every observed score.

        The first row classifies all patients as positive; the last, at an infinite threshold, none.
        """
        values, cases, controls = self._counts
        counts = ScoreCounts(np.append(values, np.inf), np.append(cases, 0), np.append(controls, 0))
        return pd.DataFrame(compute_operating_points(counts, self._sign))

    def youden(self) -> Cutoff:
        """The cut-off that maximises sensitivity + specificity; of ties, the most sensitive."""
        cutoff = select_cutoff(self._counts, self._sign, compute_youden_criterion, self.name)
        assert cutoff is not None  # Both classes occur.
        return cutoff

    def at_ppv(self, ppv: float) -> Cutoff | None:
        """The most sensitive cut-off whose PPV is at least `ppv`, or None where none is.

        The PPV can cross its target several times, so every cut-off is tried. Of equally
        sensitive ones, the most specific is returned.
        """
        if not isinstance(ppv, Real) or not 0 < ppv <= 1:
            raise DataError(f"ppv must be in (0, 1], such as 0.5; got {ppv!r}.")
        return select_cutoff(
            self._counts, self._sign, partial(compute_ppv_criterion, target=ppv), self.name
        )

    def _compute_placements(self) -> np.ndarray:
        rows = self._rows
        return delong.compute_row_placements(self._counts, rows.outcome, self._sign * rows.score)

    def _build_notes(self) -> tuple[str, ...]:
        notes = list(self._rows.notes)
        if len(self.dropped):
            notes.append(f"Rows left out for a missing outcome or score: {len(self.dropped):,}.")
        if self.se == 0:
            cause = "is constant" if self.auc == 0.5 else "separates the classes completely"
            notes.append(f"The score {cause}, so the interval is degenerate: do not report it.")
        if self.auc < 0.5:
            notes.append(
                f"The AUC is below 0.5: in these patients {self.direction} values go with a "
                "lower risk, against the stated direction."
            )
        return (*notes, *_build_small_class_notes(self))

    def __repr__(self) -> str:
        outcome = f"{self._rows.outcome_name} = {self.event}"
        lower, upper = self.interval
        lines = [
            f"ROC: {self.direction} {self.name} predicts {outcome} "
            f"({self.events:,} of {self.n:,} patients)",
            f"AUC {self.auc:.3f} (95% CI {lower:.3f} to {upper:.3f}, DeLong), Dxy {self.dxy:.3f}",
        ]
        return append_notes(lines, self.notes)


def _build_small_class_notes(curve: Roc) -> list[str]:
    minority_count = min(curve.events, curve.n - curve.events)
    if minority_count == 1:
        return ["One class has a single patient, so there is no standard error."]
    if minority_count < _MIN_CLASS_SIZE:
        return [f"One class has only {minority_count} patients, so the interval may be too narrow."]
    return []


def roc(
    outcome: ArrayLike,
    score: ArrayLike,
    direction: Literal["higher", "lower"] = "higher",
    *,
    event: object = None,
    weights: ArrayLike | None = None,
) -> Roc:
    """The ROC curve of a score, with AUC = P(case outranks control) + P(they tie) / 2.

    Parameters
    ----------
    outcome, score
        One value per patient. Series must share one index. Rows that lack either are dropped.
    direction
        Whether higher or lower scores mean more risk. It is never inferred from the data.
    event
        The outcome's value that marks the event. Not needed for 0/1, True/False, yes/no or
        dead/alive.
    weights
        The number of patients that each row represents.

    Examples
    --------
    >>> from cardioprob.metrics.roc import roc
    >>> roc([0, 0, 1, 1], [4, 3, 2, 1]).auc
    0.0
    >>> roc(["dead", "alive", "dead", "alive"], [25, 35, 35, 60], "lower").auc
    0.875
    """
    if not isinstance(direction, str) or direction not in ("higher", "lower"):
        raise DataError(f"direction must be 'higher' or 'lower'; got {direction!r}.")
    return Roc(read_scored_rows(outcome, score, weights, event=event), direction)


@dataclass(frozen=True, repr=False)
class AucComparison:
    """DeLong's paired test. See `compare_auc`.

    Attributes
    ----------
    difference, se, interval
        The first AUC minus the second, its standard error and its 95% interval.
    z, p : float
        The test statistic and its two-sided p-value.
    notes : tuple of str
    """

    difference: float
    se: float
    interval: tuple[float, float]
    z: float
    p: float
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        lower, upper = self.interval
        line = (
            f"Difference in AUC {self.difference:.3f} (95% CI {lower:.3f} to {upper:.3f}), "
            f"p = {self.p:.3g} (paired DeLong test)"
        )
        return append_notes([line], self.notes)


def compare_auc(roc_a: Roc, roc_b: Roc) -> AucComparison:
    """Test whether two scores have the same AUC on the same patients.

    The test takes both scores as given. It is not valid for a score fitted to these patients.

    Examples
    --------
    >>> from cardioprob.metrics.roc import compare_auc, roc
    >>> outcome = [0, 0, 0, 0, 1, 1, 1, 1]
    >>> a, b = roc(outcome, [1, 2, 3, 5, 4, 6, 7, 8]), roc(outcome, [1, 7, 3, 5, 4, 6, 2, 8])
    >>> compare_auc(a, b).difference
    0.3125
    """
    if not (isinstance(roc_a, Roc) and isinstance(roc_b, Roc)):
        raise DataError("roc_a and roc_b must be results of roc(outcome, score).")
    rows = roc_a._rows
    _require_same_patients(rows, roc_b._rows)
    placement_differences = roc_a._compute_placements() - roc_b._compute_placements()
    variance = delong.compute_paired_variance(placement_differences, rows.outcome, rows.counts)
    difference, se, notes = roc_a.auc - roc_b.auc, variance**0.5, _build_small_class_notes(roc_a)
    if not placement_differences.any():
        z = 0.0
        notes.append("The two scores rank cases against controls alike.")
    elif se < 1e-12:  # Rounding error alone.
        z = np.nan
        notes.append("The difference has no variance, so the test and interval are degenerate.")
    else:
        z = difference / se
    bounds = compute_wald_interval(difference, variance, limits=(-1, 1))
    return AucComparison(difference, se, bounds, z, float(2 * ndtr(-abs(z))), tuple(notes))


def _require_same_patients(first: ScoredRows, second: ScoredRows) -> None:
    if not first.row_labels.equals(second.row_labels):
        raise DataError(
            f"The two curves use different patients or orders ({len(first.row_labels):,} and "
            f"{len(second.row_labels):,} rows). Build both from the rows that have both scores."
        )
    for quantity, differs in (
        ("outcomes", first.outcome != second.outcome),
        ("weights", first.counts != second.counts),
    ):
        if differs.any():
            raise DataError(
                f"The two curves have different {quantity}, first in row "
                f"{first.row_labels[differs].tolist()[0]!r}. A paired test needs equal {quantity}."
            )
