"""Validation and row alignment of a user's outcomes, scores and weights."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cardioprob.data.cleaning.columns import clean_column, restore_decimals
from cardioprob.data.cleaning.rules import ColumnUse
from cardioprob.data.frames import convert_other_series, restore_table
from cardioprob.data.labels import NO_LABELS
from cardioprob.data.outcomes import read_binary
from cardioprob.data.table import Table, describe_row
from cardioprob.errors import DataError
from cardioprob.metrics.score_counts import ScoreCounts, count_by_score


class ScoredRows(NamedTuple):
    """The complete rows of positive weight. `weights` is None where every row counts once."""

    outcome: np.ndarray
    score: np.ndarray
    weights: np.ndarray | None
    row_labels: pd.Index
    dropped: pd.Index
    levels: tuple[str | float, ...]
    outcome_name: str
    score_name: str
    notes: tuple[str, ...] = ()

    @property
    def counts(self) -> np.ndarray:
        """The number of patients that each row represents."""
        return np.ones(len(self.outcome)) if self.weights is None else self.weights


def read_scored_rows(
    outcome: ArrayLike,
    score: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    event: object = None,
    levels: tuple[str | float, ...] | None = None,
) -> ScoredRows:
    """Validate and copy the columns, and drop the rows that lack an outcome or a score."""
    arguments = {"outcome": outcome, "score": score}
    if weights is not None:
        arguments["weights"] = weights
    columns = _align_columns(arguments)
    counts = None if weights is None else _parse_weights(columns["weights"])
    outcomes, scores = columns["outcome"], columns["score"]
    is_missing = outcomes.isna().to_numpy() | scores.isna().to_numpy()
    has_weight = np.ones(len(is_missing), dtype=bool) if counts is None else counts > 0
    dropped, is_used = outcomes.index[is_missing & has_weight], has_weight & ~is_missing
    if not is_used.all():
        outcomes, scores = outcomes[is_used], scores[is_used]
    outcome_name, score_name = str(outcomes.name), str(scores.name)
    labels = _restore_table(columns["outcome"]).labels.get(outcome_name, NO_LABELS)
    binary_outcome, levels = read_binary(
        outcomes.to_numpy(),
        outcome_name,
        lambda row, _: describe_row(outcomes.index, row),
        event=event,
        labels=labels,
        levels=levels,
    )
    if event is None and labels.values and tuple(levels) == (1, 0):
        raise DataError(
            f"The outcome {outcome_name!r} is coded {labels.describe(0)} and {labels.describe(1)}. "
            "Pass event= to select the value that the score predicts."
        )
    counts = None if counts is None else counts[is_used]
    numbers, notes = _read_scores(scores, is_column=isinstance(score, pd.Series))
    if labels.discard_if_stale().values:
        notes.append(f"The event is {labels.describe(levels[1])}.")
    return ScoredRows(
        binary_outcome,
        numbers,
        counts,
        outcomes.index,
        dropped,
        levels,
        outcome_name,
        score_name,
        tuple(notes),
    )


def _restore_table(column: pd.Series) -> Table:
    """One column, with the metadata that `read_table` attached to it."""
    return restore_table(column.to_frame(), column.attrs)


def _read_scores(scores: pd.Series, *, is_column: bool) -> tuple[np.ndarray, list[str]]:
    """Numbers, or an ordered category's ranks with a note that maps them to its levels."""
    if isinstance(scores.dtype, pd.CategoricalDtype) and scores.dtype.ordered:
        levels = scores.cat.categories
        if not (levels.dtype.kind in "iuf" and levels.is_monotonic_increasing):
            ranks = ", ".join(f"{rank} = {level}" for rank, level in enumerate(levels))
            return scores.cat.codes.to_numpy(float), [f"Cut-offs are ranks: {ranks}."]
    if not is_column:  # Only a frame's column can have its missing values declared.
        return _parse_numbers(scores), []
    numbers = pd.Series(_parse_numbers(scores), scores.index, name=scores.name, copy=False)
    numbers.attrs = scores.attrs
    use = ColumnUse(is_number=True)
    return np.asarray(clean_column(_restore_table(numbers), 0, str(scores.name), use).values), []


def count_by_risk(outcome: ArrayLike, risk: ArrayLike, weights: ArrayLike | None) -> ScoreCounts:
    """Validate 0/1 outcomes, of one class or both, and count them by predicted probability."""
    rows = read_scored_rows(outcome, risk, weights, levels=(0, 1))
    if len(rows.dropped):
        row = rows.dropped[:1].tolist()[0]
        raise DataError(f"Row {row!r} has a missing outcome or risk. Drop such rows first.")
    if not len(rows.row_labels):
        raise DataError("There are no rows.")
    risks = pd.Series(rows.score, rows.row_labels, name=rows.score_name)
    _check_rows(risks, (rows.score < 0) | (rows.score > 1), "A risk must be in [0, 1].")
    return count_by_score(rows.outcome, rows.score, rows.weights)


def _align_columns(arguments: dict[str, ArrayLike]) -> dict[str, pd.Series]:
    """Convert each argument to a Series, all with one index."""
    indexes = {
        role: values.index for role, values in arguments.items() if isinstance(values, pd.Series)
    }
    converted: dict[str, Any] = {
        role: convert_other_series(values) for role, values in arguments.items()
    }
    for role, values in converted.items():
        if np.ndim(values) != 1:
            raise DataError(f"The {role} must be one column of values, such as data['column'].")
    lengths = {role: len(values) for role, values in converted.items()}
    if len(set(lengths.values())) > 1:
        raise DataError(f"The columns differ in length: {lengths}. Take them from one table.")
    first_role, index = next(iter(indexes.items()), ("", pd.RangeIndex(lengths["outcome"])))
    for role, other in indexes.items():
        if not other.equals(index):
            raise DataError(
                f"The {first_role} and the {role} have different indexes, so their rows may be "
                "different patients. Take them from one table, align them with .reindex(), or "
                "pass .to_numpy() to pair them by position."
            )
    columns = {}
    for role, values in converted.items():
        series = values if isinstance(values, pd.Series) else pd.Series(values, copy=False)
        name = role if series.name is None else series.name
        columns[role] = pd.Series(series.array, index, name=name, copy=False)
        columns[role].attrs = series.attrs
    return columns


def _parse_numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "mMc":
        raise DataError(f"{column.name!r} holds {column.dtype} values. Convert it to numbers.")
    parsed = column
    if column.dtype.kind not in "biuf":
        parsed = pd.to_numeric(column.astype(object), errors="coerce")
    if parsed.dtype == np.float32:
        parsed = pd.Series(restore_decimals(parsed.to_numpy()))
    numbers = np.array(parsed.to_numpy(dtype=float, na_value=np.nan))
    _check_rows(column, ~np.isfinite(numbers), "It must be a finite number.")
    return numbers


def _parse_weights(column: pd.Series) -> np.ndarray:
    counts = _parse_numbers(column)
    # Sampling weights would give intervals of the wrong width, with no warning.
    requirement = "A weight is a number of patients, so it must be an integer >= 0."
    _check_rows(column, (counts < 0) | (counts != np.floor(counts)), requirement)
    return counts


def _check_rows(column: pd.Series, is_invalid: np.ndarray, requirement: str) -> None:
    if is_invalid.any():
        ((row, value),) = column.iloc[[int(is_invalid.argmax())]].items()
        raise DataError(f"{column.name!r} is {value!r} in row {row!r}. {requirement}")
