"""Which spellings are one level, and which cannot be told apart safely."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from cardioprob.data.cell_error import CellError
from cardioprob.data.table import quote

# A space between digits stays: segments "1 2" are not segment "12".
_INSIGNIFICANT = re.compile(r"(?<!\d)\s+|\s+(?!\d)|(?<=[^\W\d])\.$")
_INVISIBLE = "[\u200b\u200e\u200f\ufeff\u00ad]"
_WIDE_SPACE = "[\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
_GENOTYPE = re.compile(r"[a-z]|(?:([a-z])[/|-]?\1)+")
_CASELESS_SCALES = ({"y", "n", "m", "f", "t"}, {"i", "ii", "iii", "iv", "v"})
_MAX_QUOTED_LEVELS = 20  # a finer column could identify a patient
_MAX_QUOTED_PAIRS = 5


def normalise_text(text: pd.Series) -> pd.Series:
    """Remove the differences that a reader cannot see: stray spaces and encodings of accents."""
    if not text.str.isascii().where(text.notna(), True).all():
        text = text.str.normalize("NFC").str.replace(_INVISIBLE, "", regex=True)
        text = text.str.replace(_WIDE_SPACE, " ", regex=True)
    return text.str.strip()


def compute_spelling_key(text: str) -> str:
    """What spellings of one level share, whatever their case, spaces and final full stop."""
    return _INSIGNIFICANT.sub("", unicodedata.normalize("NFKC", text).strip().casefold())


def is_case_sensitive(key: str, keys: Collection[str]) -> bool:
    """Tell genotypes (Aa, aa) and alleles (A, a) from Y/N, M/F and classes I to IV."""
    if any(key in scale and sum(one in keys for one in scale) > 1 for scale in _CASELESS_SCALES):
        return False
    return _GENOTYPE.fullmatch(key) is not None


def merge_spellings(
    text: pd.Series, counts: np.ndarray, *, is_typed: bool, is_private: bool
) -> tuple[pd.Series, list[str]]:
    """Give each text its level's most frequent spelling, with a remark on what was merged.

    Codes whose case may matter stay apart if `is_typed`, and are a `CellError` otherwise. The
    remark quotes no value if `is_private`.
    """
    frequencies: Counter[str] = Counter()
    for spelling, count in zip(text.tolist(), counts.tolist(), strict=True):
        frequencies[spelling] += count
    keys = {spelling: compute_spelling_key(spelling) for spelling, _ in frequencies.most_common()}
    usual = {key: spelling for spelling, key in reversed(keys.items())}
    # Values that hardly repeat are identifiers or free text, where case may tell two apart.
    if len(usual) > max(10, counts.sum() / 2):
        return text, []
    merged = {spelling: usual[key] for spelling, key in keys.items() if spelling != usual[key]}
    for spelling in [one for one in merged if is_case_sensitive(keys[one], usual)]:
        if not is_typed:
            raise CellError(
                text.index[(text == spelling).argmax()],
                f"differs from {quote(merged[spelling])} only in letter case or spaces, and such "
                "codes may be different categories. Spell them alike if they are one, or rename "
                "them so that they differ by more than that",
            )
        del merged[spelling]
    if not merged:
        return text, []
    remark = "spellings that differ only in letter case or spaces were merged"
    if not is_private and len(usual) <= min(_MAX_QUOTED_LEVELS, counts.sum() / 2):
        pairs = [f"{quote(old)} was read as {quote(new)}" for old, new in merged.items()]
        extra_count = len(pairs) - _MAX_QUOTED_PAIRS
        more = [f"and {extra_count} more"] if extra_count > 0 else []
        remark = "; ".join(pairs[:_MAX_QUOTED_PAIRS] + more)
    return text.map(merged).fillna(text), [remark]
