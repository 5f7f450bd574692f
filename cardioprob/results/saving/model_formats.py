"""What each model adds to a saved file. A model is saved only if it has an entry here."""

from collections.abc import Mapping
from typing import NamedTuple


class ModelFormat(NamedTuple):
    """Keys of the file, each with the attribute that it holds.

    `learned` maps keys of `LearnedRecord` to tuples in the model's subclass of `DesignSpec`, and
    `statistics` maps keys of `StatisticsRecord` to scalars in its subclass of `Solution`.
    """

    learned: Mapping[str, str] = {}
    statistics: Mapping[str, str] = {}
    has_user_family: bool = False


_LEAST_SQUARES = ModelFormat(
    statistics={
        "residual_sum_of_squares": "rss",
        "total_sum_of_squares": "tss",
        "residual_sd": "residual_sd",
        "ridge_penalty": "ridge",
    }
)
_COUNTS = ModelFormat(learned={"merged_zero_columns": "merged_columns"})

MODEL_FORMATS = {
    "Linear": _LEAST_SQUARES,
    "IPA": _LEAST_SQUARES,
    "Logit": ModelFormat(statistics={"likelihood_ratio": "lr_statistic", "is_firth": "is_firth"}),
    "Fuzzy": ModelFormat(learned={"predictor_aucs": "aucs", "term_weights": "weights"}),
    "Count": _COUNTS,
    "ZIDP": _COUNTS,
    "TZIDP": _COUNTS,
    "Ordinal": ModelFormat(),
    "Regression": ModelFormat(has_user_family=True),
}
