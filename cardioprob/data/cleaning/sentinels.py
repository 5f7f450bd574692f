"""Numbers such as 999 that stand for "not measured"."""

import re

import numpy as np

from cardioprob.data.cell_error import CellError
from cardioprob.data.cleaning.markers import StatedMissing
from cardioprob.data.labels import Labels


def _build_family(digit_count: int) -> tuple[float, ...]:
    """Such as 555, 888, 997, 998, 999, 999.9 and 999.99."""
    nines = 10**digit_count - 1
    digits = (7, 8) if digit_count < 3 else (5, 6, 7, 8)
    related = {*(nines // 9 * digit for digit in digits), nines - 2, nines - 1, nines}
    return (*sorted(related), float(f"{nines}.9"), float(f"{nines}.99"))


# Codes of one length occur together, so a gap is measured from the nearest of them.
_FAMILIES = {
    sign * code: family
    for family in (*map(_build_family, range(1, 10)), (32767, 32768), (65535,))
    for code in family
    for sign in (1, -1)
    if code >= 8
} | {-1: (1,)}
_INTERIOR_CODES = (999, 9999, 99999)  # looked for below a column's maximum too
_MISSING_LABEL = re.compile(
    r"(?i)\W*((missing|unknown|refused|n/?a)( data| value| to answer)?\s*([^\w\s]|$)"
    r"|no (data|answer)|(don.?t|do not) know"
    r"|not (measured|examined|done|known|recorded|available|assessed|applicable|stated|reported))"
)
_MAX_CHANCE = 1e-5
_MIN_SCALE_SIZE = 5  # distinct values
_LABEL_WEIGHT = 3  # a label on a code is as much evidence as this many repeats
_SAMPLE_ROWS = 2000


def refuse_sentinels(
    values: np.ndarray,
    extremes: tuple[float, float],
    labels: Labels,
    stated: StatedMissing,
    known_range: tuple[float, float] | None,
) -> None:
    """Refuse a code that is repeated and far from the other values, or labelled as missing.

    A value within `known_range`, that of a model's training data, is not in doubt.
    """
    labelled = [code for code, text in labels.values.items() if _MISSING_LABEL.match(text)]
    candidates = [*labelled, *(code for code in extremes if code in _FAMILIES)]
    if extremes[1] > _INTERIOR_CODES[0]:
        sample = values[:: len(values) // _SAMPLE_ROWS + 1]
        candidates += [code for code in _INTERIOR_CODES if (sample == code).any()]
    for code in candidates:
        if isinstance(code, str) or (known_range and known_range[0] <= code <= known_range[1]):
            continue
        is_code = values == code
        count = int(np.count_nonzero(is_code))
        if count and (code in labelled or _is_suspect(values, code, count, labels)):
            shown = int(code) if code == int(code) else float(code)
            cause = f"is in {count:,} rows, far from the other values"
            if code in labels.values:
                cause = f"is labelled {labels.values[code]!r}"
            raise CellError(
                is_code.argmax(),
                f"{cause}, so it may be a code for a missing value. Give "
                f"{stated.format_option(shown)} if it is, or {stated.format_option()} to keep it",
            )


def _measure_gap(values: np.ndarray, code: float) -> tuple[float, np.ndarray]:
    """The distance from the code's family to the other values, and those values."""
    values = values[~np.isnan(values)].astype(float)
    is_related = values == code if code == -1 else np.isin(np.abs(values), _FAMILIES[code])
    members, others = np.unique(values[is_related & (values * code > 0)]), values[~is_related]
    gaps = (np.abs(others - member).min(initial=np.inf) for member in {code, *members})
    return min(gaps), others


def _is_suspect(values: np.ndarray, code: float, count: int, labels: Labels) -> bool:
    """Whether `count` values at `code` are unlikely to be measurements."""
    sample = values[: 20 * _SAMPLE_ROWS]
    if code in labels.values:
        if len(set(sample[~np.isnan(sample)].tolist()) - labels.values.keys()) >= _MIN_SCALE_SIZE:
            return True  # measurements have no labels
        count += _LABEL_WEIGHT
    if count < 2:
        return False
    gap, others = _measure_gap(sample, code)
    if code == -1 and len(others) and others.min() == 0:
        # There is no gap, but no other value of a fine scale is nearly as frequent.
        frequencies = np.unique(others, return_counts=True)[1]
        return len(frequencies) >= 20 and bool(
            np.sum(sample == code) >= 5 * frequencies.max(initial=2)
        )
    return gap > 1 and _is_isolated(values, code, count)


def _is_isolated(values: np.ndarray, code: float, count: int) -> bool:
    """Whether `count` values at `code` are too far from the rest to be chance."""
    gap, others = _measure_gap(values, code)
    distinct = np.unique(others)
    # A short code is a plausible value, and needs more patients to show that it is not one.
    min_other_count = 20 if abs(code) < 10 else 6 if abs(code) < 100 else 2
    if gap <= 1 or len(others) < min_other_count or len(distinct) < 2:
        return False
    spread = distinct[-1] - distinct[0]
    is_off_scale = len(distinct) >= _MIN_SCALE_SIZE and (
        code < 0 <= distinct[0] or gap >= max(spread / 4, 3 * np.median(np.diff(distinct)))
    )
    if not (gap > spread or abs(code) > 100 or is_off_scale):
        return False
    # A heavy-tailed value passes the gap with probability spread / (spread + gap), and then
    # equals the code with probability resolution / gap.
    resolution = 1 if (distinct == np.rint(distinct)).all() else 0.1
    return bool(count * np.log(spread / (spread + gap) * resolution / gap) < np.log(_MAX_CHANCE))
