"""The figures of Lin et al., Diagnostics 2022;12(12):3180 (doi 10.3390/diagnostics12123180)."""

from itertools import combinations
from typing import NamedTuple


class Published(NamedTuple):
    """A factor in the paper's Table 1."""

    lowest: float
    highest: float
    mean: float
    median: float
    sd: float

    def scaled(self, value: float) -> float:
        """A value on the paper's scale of -1 to 1."""
        return 2 * (value - self.lowest) / (self.highest - self.lowest) - 1


PATIENTS = 405
LOSS = 3.177
SCORES = (5.0, 41.0)
FACTORS = {
    "age": Published(29, 98, 70, 71, 14.1),
    "map": Published(50, 153, 101, 101, 18),
    "bsa": Published(1.09, 2.40, 1.70, 1.70, 0.20),
    "glucose_mg_dl": Published(54, 689, 156.6, 126.5, 87.4),
    "ldl_mg_dl": Published(12, 283, 100.4, 98.0, 39.5),
    "troponin_ng_ml": Published(0.01, 102.98, 5.09, 0.22, 16.67),
    "crp_mg_dl": Published(0.01, 42.50, 5.51, 2.47, 7.19),
}
RANGES = {name: (float(f.lowest), float(f.highest)) for name, f in FACTORS.items()} | {
    "syntax": SCORES
}

_TABLE_3 = (
    (0.378574,),
    (0.912696, 0.618889, 0.831829, 0.825880, 1.175788, 0.202330, -0.103741),
    (0.183358, -0.169841, -0.304887, -0.295175, -0.145316, 1.252458),
    (-0.219970, 0.376565, 0.757553, -0.135202, 0.398636),
    (0.532427, 0.401664, 0.124982, 0.021501),
    (0.338031, 0.155761, 0.202936),
    (0.873143, -0.347644),
    (0.067604,),
)
_TERMS = ("Intercept", *FACTORS, *map(":".join, combinations(FACTORS, 2)))
COEFFICIENTS = dict(zip(_TERMS, (value for row in _TABLE_3 for value in row), strict=True))
