"""Predictions compared with observed outcomes."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from cardioprob.data.cohort import Cohort
from cardioprob.data.columns import as_categories
from cardioprob.design.spec import DesignSpec
from cardioprob.metrics.calibration import calibration_bins, calibration_curve
from cardioprob.metrics.decision import decision_curve
from cardioprob.options import check_integer
from cardioprob.results.estimate import Draws
from cardioprob.results.prediction import predict_probabilities
from cardioprob.results.quantity import count_possible_values
from cardioprob.results.scoring import build_scorer

_MAX_SUBGROUPS = 500


class ObservedRisks(NamedTuple):
    """A binary outcome with its predicted risk and frequency weight, by row."""

    outcome: np.ndarray
    risk: np.ndarray
    weights: np.ndarray | None

    def tabulate_calibration(self, bins: int | None) -> pd.DataFrame:
        """Observed against predicted risk: a smooth curve, or `bins` groups."""
        if bins is None:
            return calibration_curve(self.outcome, self.risk, weights=self.weights)
        return calibration_bins(self.outcome, self.risk, weights=self.weights, bins=bins)

    def tabulate_net_benefit(self) -> pd.DataFrame:
        """The decision curve."""
        return decision_curve(self.outcome, self.risk, weights=self.weights)


def predict_risks(
    spec: DesignSpec, point: Draws, cohort: Cohort, outcome: np.ndarray
) -> ObservedRisks:
    """Each row's risk of a binary outcome."""
    logits = build_scorer(spec, outcome).predict_pooled(point, cohort)
    return ObservedRisks(outcome, expit(logits), cohort.weights)


def tabulate_metrics(
    spec: DesignSpec, point: Draws, cohort: Cohort, coded: np.ndarray, by: str | None
) -> pd.DataFrame:
    """The metrics that suit the outcome, overall or for each level of the column `by`."""
    scorer = build_scorer(spec, coded)
    predicted = scorer.predict_pooled(point, cohort)

    def tabulate_group(counts: np.ndarray) -> pd.DataFrame:
        return scorer.tabulate_metrics(predicted, counts).assign(n=int(counts.sum()))

    if not by:
        return tabulate_group(cohort.counts)
    groups = as_categories(cohort.columns[by])
    check_integer(f"the number of subgroups in {by}", len(groups.present()), 1, _MAX_SUBGROUPS)
    tables = {
        level: tabulate_group(cohort.counts * (groups.codes == groups.levels.index(level)))
        for level in groups.present()
    }
    return pd.concat(tables, names=[by, "metric"])


def tabulate_frequencies(
    spec: DesignSpec, point: Draws, cohort: Cohort, outcome: np.ndarray
) -> pd.DataFrame:
    """The observed and expected number of patients, by value of a discrete outcome."""
    value_count = count_possible_values(spec) or int(outcome.max()) + 3
    probabilities = predict_probabilities(spec, point.thin(1000), cohort, value_count - 1)
    observed = np.bincount(outcome.astype(int), cohort.counts, value_count).astype(int)
    values = spec.outcome.levels or range(value_count)
    index = pd.Index(values, name=spec.design.formula.outcome.text)
    return pd.DataFrame({"observed": observed, "expected": cohort.counts @ probabilities}, index)
