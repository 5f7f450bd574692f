"""The published SYNTAX formula, for patients at the bedside."""

import os
from functools import cache, cached_property
from typing import NoReturn

import numpy as np
import pandas as pd

from cardioprob.data import syntax_paper as paper
from cardioprob.data.cohort import Cohort, Data
from cardioprob.data.syntax_inputs import read_factors
from cardioprob.design.matrix import Design
from cardioprob.design.outcome import OutcomeCoding
from cardioprob.design.spec import DesignSpec
from cardioprob.errors import DataError
from cardioprob.likelihoods import Gaussian
from cardioprob.models.ipa import results
from cardioprob.models.ipa.model import IPA
from cardioprob.models.ipa.quadratic import compute_contributions
from cardioprob.results.estimate import Draws
from cardioprob.results.prediction import predict_estimates
from cardioprob.results.quantity import Quantity, Target
from cardioprob.results.result import Result
from cardioprob.results.training import Training, Variable

_BANDS = {"low (up to 16)": 16.0, "intermediate (over 16 to 22)": 22.0, "high (over 22)": np.inf}
_VALID_FROM_ZERO = ("troponin_ng_ml", "crp_mg_dl")  # their minimum is the assay's detection limit
_RANGE_TOLERANCE = 1e-9  # so that a limit converted from other units is still inside
_NO_INTERVALS = "The paper publishes no standard errors, so its formula has no intervals."


class PublishedFormula(Result):
    """The IPA model with the paper's coefficients and ranges. The paper gives no errors."""

    contributions = results.tabulate_contributions
    ladder = results.predict_ladder
    plot_ladder = results.plot_ladder_diagram
    _build_printed_tables = results.build_scaled_tables
    _build_equation = results.build_unscaled_equation

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The values that are mapped to -1 and 1, for each factor and for the outcome."""
        return results.get_ranges(self.spec)

    @cached_property
    def point(self) -> Draws:
        sigma = np.sqrt(paper.LOSS / paper.PATIENTS)
        params = np.array([*(paper.COEFFICIENTS[name] for name in self.spec.names), sigma])
        return Draws(self.transform.unconstrain(params, self.transform.invert_linear_part())[None])

    @property
    def se(self) -> NoReturn:
        """Raises `DataError`."""
        raise DataError(_NO_INTERVALS)

    def effects(
        self, data: "Data | None" = None, *, on: Target = "mean", weights: str | None = None
    ) -> NoReturn:
        """Raises `DataError`."""
        raise DataError(_NO_INTERVALS)

    def prediction_interval(self, data: Data, *, interval: float = 0.95) -> NoReturn:
        """Raises `DataError`."""
        raise DataError(_NO_INTERVALS)

    def save(self, path: str | os.PathLike) -> NoReturn:
        """Raises `DataError`."""
        raise DataError("The published formula is part of the package, and needs no saving.")

    @property
    def _estimate(self) -> NoReturn:
        raise DataError(_NO_INTERVALS)

    def _compute_summary(self) -> pd.DataFrame:
        return self.params.to_frame()

    def _describe_method(self) -> str:
        return "As published by Lin et al., Diagnostics 2022;12(12):3180"


@cache
def syntax_formula() -> PublishedFormula:
    """The published formula as a result, with `params`, `equation`, `ladder` and `plot_ladder`.

    Examples
    --------
    >>> import cardioprob as cp
    >>> steps = {"age": [70], "bsa": [1.7], "ldl_mg_dl": [100, 250]}
    >>> cp.syntax_formula().ladder(steps).round(1).tolist()
    [20.8, 27.3]
    """
    model = IPA("syntax ~ " + " + ".join(paper.FACTORS), ranges=paper.RANGES)
    ranges = {name: paper.RANGES[name] for name in paper.FACTORS}
    design = Design(model.parsed, {}, ((False, ("",)),) * len(ranges), {}, ranges)
    means = {name: factor.scaled(factor.mean) for name, factor in paper.FACTORS.items()}
    centre = np.array([means.get(name, 0.0) for name in design.encoding.names])
    outcome = OutcomeCoding((), sum(paper.SCORES) / 2, float(np.ptp(paper.SCORES)) / 2)
    variables = {
        name: Variable(*ranges[name], factor.mean, factor.sd, binary=False)
        for name, factor in paper.FACTORS.items()
    }
    training = Training(paper.PATIENTS, {}, (), None, tuple(ranges), saved_variables=variables)
    spec = DesignSpec(design, Gaussian(), outcome, centre, np.ones(len(centre)))
    return PublishedFormula(model, spec, training)


def syntax_score(
    patients: Data, extrapolate: bool = False, *, contributions: bool = False
) -> pd.DataFrame:
    """Predict the SYNTAX score by the 29-term formula of Lin et al. (2022).

    Parameters
    ----------
    patients
        A DataFrame, a path, or a dict of one patient, with `age`; `map`, or `sbp` and `dbp`; `bsa`,
        or `height_cm` and `weight_kg`; `glucose_mg_dl` or `glucose_mmol_l`; `ldl_mg_dl` or
        `ldl_mmol_l`; `troponin_ng_ml` or `troponin_ng_l`; and `crp_mg_dl` or `crp_mg_l`.
    extrapolate
        Give a score even outside the ranges that the paper saw. The note stays.
    contributions
        Add a column for each factor: its share of the difference from the average patient.

    Returns
    -------
    DataFrame
        `score`; `band`, the paper's class with its limits, as in "high (over 22)"; and `note`,
        which says why a score is NaN.

    Examples
    --------
    >>> import cardioprob as cp
    >>> patient = dict(age=70, map=101, bsa=1.7, glucose_mg_dl=156.6, ldl_mg_dl=100.4)
    >>> patient |= dict(troponin_ng_ml=5.09, crp_mg_dl=5.51)
    >>> cp.syntax_score(patient)["score"].round(2).tolist()
    [20.83]
    """
    formula = syntax_formula()
    cohort, input_errors = read_factors(patients)
    score = predict_estimates(formula.spec, formula.point, cohort, Quantity())[:, 0]
    range_errors = _find_range_errors(cohort)
    is_rejected = np.zeros(len(score), bool)
    for mask in (input_errors if extrapolate else input_errors | range_errors).values():
        is_rejected |= mask
    lowest, highest = paper.SCORES
    is_score_outside = ((score < lowest) | (score > highest)) & ~is_rejected
    score_message = f"the result is outside the paper's scores ({lowest:g} to {highest:g})"
    if not extrapolate:
        is_rejected |= is_score_outside
    score[is_rejected] = np.nan
    columns = {
        "score": score,
        "band": _classify_scores(score),
        "note": _join_messages(input_errors | range_errors | {score_message: is_score_outside}),
    }
    if contributions:
        values = compute_contributions(formula.spec, formula.params, cohort)
        values = values.round(12) + 0.0  # the addition turns -0.0 into 0.0
        values[np.isnan(score)] = np.nan
        for name, column in zip(paper.FACTORS, values.T, strict=True):
            columns[f"from_{name.split('_')[0]}"] = column
    return pd.DataFrame(columns, cohort.index, copy=False)


def _find_range_errors(cohort: Cohort) -> dict[str, np.ndarray]:
    """By message, the rows in which a factor lies outside the paper's range."""
    masks = {}
    for name, factor in paper.FACTORS.items():
        lowest, highest = 0 if name in _VALID_FROM_ZERO else factor.lowest, factor.highest
        values = np.asarray(cohort.columns[name])
        is_below = values < lowest * (1 - _RANGE_TOLERANCE)
        is_above = values > highest * (1 + _RANGE_TOLERANCE)
        message = f"{name} is outside the paper's range ({lowest:g} to {highest:g})"
        masks[message] = is_below | is_above
    return masks


def _classify_scores(score: np.ndarray) -> pd.Categorical:
    codes = np.sum([score > limit for limit in _BANDS.values()], axis=0, dtype=np.int8)
    codes[np.isnan(score)] = -1
    return pd.Categorical.from_codes(codes, pd.Index(_BANDS), ordered=True)


def _join_messages(masks: dict[str, np.ndarray]) -> pd.Categorical:
    """The messages that apply to each row, joined once for each combination that occurs."""
    bit_sets = np.zeros(len(next(iter(masks.values()))), np.int64)
    masks = {message: mask for message, mask in masks.items() if mask.any()}
    for bit, mask in enumerate(masks.values()):
        bit_sets[np.flatnonzero(mask)] |= 1 << bit
    codes, combinations = pd.factorize(bit_sets)
    texts = [
        "; ".join(message for bit, message in enumerate(masks) if bit_set >> bit & 1)
        for bit_set in combinations.tolist()
    ]
    return pd.Categorical.from_codes(codes, pd.Index(texts, dtype=str))
