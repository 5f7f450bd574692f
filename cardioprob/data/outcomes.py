"""Read a two-valued outcome as 0 and 1, never guessing which value is the event."""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd

from cardioprob.data.columns import Level, Locator
from cardioprob.data.labels import NO_LABELS, Labels
from cardioprob.errors import DataError

# The codings whose event is beyond doubt, as (non-event, event). False and True equal 0 and 1.
_PLAIN_CODINGS = ((0, 1), ("no", "yes"), ("n", "y"), ("alive", "dead"))
_WORDS = {"false": 0, "true": 1} | {
    word: word for pair in _PLAIN_CODINGS for word in pair if isinstance(word, str)
}


def read_binary(
    values: np.ndarray,
    name: str,
    locate: Locator,
    *,
    event: object = None,
    labels: Labels = NO_LABELS,
    levels: tuple | list | None = None,
) -> tuple[np.ndarray, tuple]:
    """Code a binary outcome as 0.0 and 1.0.

    0/1, True/False, yes/no, y/n and dead/alive, in any letter case, are read as they are. Any
    other coding, 1/2 included, needs `event`.

    Parameters
    ----------
    values
        One value per row, none missing.
    name, locate
        The column's name and the location of its rows, for messages.
    event
        The value that marks the event, or its label. Text matches the number that it spells.
    labels
        Value labels. Where they are one of the codings above, they decide the event.
    levels
        The pair returned for the training data. New data are coded the same way, and may hold
        one class only.

    Returns
    -------
    coded : ndarray of float64
    levels : tuple
        ``(non_event, event)`` as plain Python values.

    Examples
    --------
    >>> import numpy as np
    >>> from cardioprob.data.outcomes import read_binary
    >>> read_binary(np.array([1.0, 2.0, 2.0]), "status", "row {}".format, event="2")
    (array([0., 1., 1.]), (1, 2))
    """
    rows = _mask_rows_by_class(values)
    first = {key: int(mask.argmax()) for key, mask in rows.items()}
    labels_by_key = {key: _to_level(values[row]) for key, row in first.items()}

    def describe_class(key: Level) -> str:
        return f"{labels_by_key[key]!r} in {locate(first[key], name)}"

    for key in rows:
        if isinstance(key, float) and not math.isfinite(key):
            raise DataError(
                f"The outcome {name!r} is {describe_class(key)}. Correct or remove that row."
            )
    if levels is None:
        _require_two_classes(name, [describe_class(key) for key in rows])
        levels = [labels_by_key[key] for key in _order_classes(name, labels_by_key, event, labels)]
    keys = [_compute_class_key(level) for level in levels]
    for key in rows:
        if key not in keys:
            raise DataError(
                f"The outcome {name!r} is {describe_class(key)}, but the model was fitted on "
                f"{levels[0]!r} and {levels[1]!r} (the event). Code it the same way."
            )
    events = rows.get(keys[1])
    return np.zeros(len(values)) if events is None else events.astype(float), tuple(levels)


def _mask_rows_by_class(values: np.ndarray) -> dict[Level, np.ndarray]:
    """A row mask for each class. Three classes are enough to show that it is not binary."""
    if values.dtype.kind in "biuf":
        ones, zeros = values == 1, values == 0
        counts = np.count_nonzero(zeros), np.count_nonzero(ones)
        if sum(counts) == len(values):
            return {key: mask for key, mask in enumerate((zeros, ones)) if counts[key]}
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    rows: dict[Level, np.ndarray] = {}
    for code, value in enumerate(distinct):
        key = _compute_class_key(value)
        rows[key] = rows.get(key, False) | (codes == code)
        if len(rows) == 3:
            break
    return rows


def _require_two_classes(name: str, found: list[str]) -> None:
    if not found:
        raise DataError(f"The outcome {name!r} has no rows.")
    if len(found) == 1:
        raise DataError(
            f"The outcome {name!r} has one class: it is {found[0]} and in every other row used. "
            "Patients both with and without the event are needed."
        )
    if len(found) > 2:
        raise DataError(
            f"The outcome {name!r} must have two values, but it is {found[0]}, {found[1]} and "
            f"{found[2]}. Recode it as event and no event."
        )


def find_labelled_coding(labels: Labels, codes: Sequence) -> tuple | None:
    """The two `codes` as (non-event, event), if their labels are such as no and yes."""
    by_label = {
        _compute_class_key(labels.values[code]): code for code in codes if code in labels.values
    }
    for pair in _PLAIN_CODINGS:
        if len(codes) == 2 and set(by_label) == set(pair):
            return tuple(by_label[label] for label in pair)
    return None


def _order_classes(
    name: str, labels_by_key: dict[Level, Level], event: object, labels: Labels
) -> tuple:
    """The two classes' keys, the event last."""
    a, b = labels_by_key
    stale = find_labelled_coding(labels, list(labels_by_key.values())) if labels.is_stale else None
    if event is None and stale and stale[0] > stale[1]:
        raise DataError(
            f"The file labelled the outcome {name!r} as {labels.describe(stale[1])} and "
            f"{labels.describe(stale[0])}, but its values or the frame's index changed after "
            "reading. Pass the code that now marks the event as event=."
        )
    labels = labels.discard_if_stale()
    first, second = (labels.describe(value) for value in labels_by_key.values())
    coding = f"The outcome {name!r} is coded {first} and {second}"
    if event is None:
        if labelled := find_labelled_coding(labels, list(labels_by_key.values())):
            return tuple(map(_compute_class_key, labelled))
        for pair in _PLAIN_CODINGS:
            if {a, b} == set(pair):
                return pair
        raise DataError(f"{coding}. Pass event= to say which of them is the event.")
    if _compute_class_key(event) not in (a, b) and (code := labels.find_code(event)) is not None:
        event = code
    if _compute_class_key(event) not in (a, b) and str(a).casefold() != str(b).casefold():
        event = next((key for key in (a, b) if str(key).casefold() == str(event).casefold()), event)
    if _compute_class_key(event) not in (a, b):
        raise DataError(f"{coding}, so event={event!r} never occurs. Pass one of those two.")
    return (a, b) if _compute_class_key(event) == b else (b, a)


def _to_level(value: object) -> Level:
    """The value as JSON can hold it."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Real):
        return int(float(value)) if float(value).is_integer() else float(value)
    return str(value)


def _compute_class_key(value: object) -> Level:
    """What two spellings of one class share, such as 2, 2.0 and "2", or "Yes" and "YES"."""
    value = _to_level(value)
    if not isinstance(value, str):
        return value
    text = value.strip()
    try:
        return float(text)
    except ValueError:
        return _WORDS.get(text.lower(), text)
