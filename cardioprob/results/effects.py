"""Average marginal effects and contrasts, on the scale of the outcome."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Cohort
from cardioprob.design.spec import DesignSpec
from cardioprob.results.averages import Average, Setting, compute_averages
from cardioprob.results.comparisons import list_comparisons
from cardioprob.results.estimate import Estimate, Linearisation
from cardioprob.results.quantity import Quantity, Target, parse_target
from cardioprob.results.training import Variable

_MAX_EVALUATIONS = 20_000_000  # draws × rows, above which a posterior is thinned
_MIN_DRAWS = 400


class _Term(NamedTuple):
    """One average in an effect."""

    sign: float
    cohort: Cohort
    setting: Setting


@dataclass(frozen=True, eq=False)
class _AverageEffects:
    """Signed sums of averages as `Effects`, indexed by quantity and then by effect."""

    spec: DesignSpec
    quantity: Quantity
    terms_by_effect: list[list[_Term]]

    def evaluate_draws(self, thetas: np.ndarray) -> np.ndarray:
        averages = self._compute_all_averages(thetas, gradients=False)
        values = self._sum_terms({term: average.values for term, average in averages.items()})
        return values.transpose(1, 2, 0).reshape(len(thetas), -1)

    def linearise(self, theta: np.ndarray) -> Linearisation:
        averages = self._compute_all_averages(theta[None], gradients=True)
        values = self._sum_terms({term: average.values for term, average in averages.items()})
        gradients = self._sum_terms({term: average.gradients for term, average in averages.items()})
        designs = self._sum_terms({term: average.design for term, average in averages.items()})
        family, quantity_count = self.spec.family, values.shape[-1]
        by_predictor = np.kron(np.eye(family.predictor_count), designs[:, None])
        padding = ((0, 0), (0, 0), (0, family.scalar_count + family.switch_count))
        is_slope = [terms[0].setting.is_derivative for terms in self.terms_by_effect]
        is_saturated = [
            any(averages[term].saturated_fraction for term in terms)
            for terms in self.terms_by_effect
        ]
        return Linearisation(
            values[:, 0].T.ravel(),
            gradients[:, 0].swapaxes(0, 1).reshape(-1, len(theta)),
            np.tile(np.pad(by_predictor, padding), (quantity_count, 1, 1)),
            np.tile(is_slope, quantity_count),
            np.tile(is_saturated, quantity_count),
        )

    def evaluate_points(
        self, indices: np.ndarray, thetas: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        quantities, effects = np.divmod(indices, len(self.terms_by_effect))
        rows = defaultdict(list)
        for row, effect in enumerate(effects):
            for term in self.terms_by_effect[effect]:
                rows[term].append(row)
        thetas_by_term = {term: thetas[term_rows] for term, term_rows in rows.items()}
        values, gradients = np.zeros(len(indices)), np.zeros(thetas.shape)
        for term, average in self._compute_averages(thetas_by_term, gradients=True).items():
            selected = np.arange(len(rows[term])), quantities[rows[term]]
            values[rows[term]] += term.sign * average.values[selected]
            gradients[rows[term]] += term.sign * average.gradients[selected]
        return values, gradients

    def _compute_all_averages(self, thetas: np.ndarray, *, gradients: bool) -> dict[_Term, Average]:
        thetas_by_term = {term: thetas for terms in self.terms_by_effect for term in terms}
        return self._compute_averages(thetas_by_term, gradients=gradients)

    def _compute_averages(
        self, thetas_by_term: dict[_Term, np.ndarray], *, gradients: bool
    ) -> dict[_Term, Average]:
        groups: dict[tuple[float, Cohort], dict[Setting, np.ndarray]] = defaultdict(dict)
        for term, thetas in thetas_by_term.items():
            groups[term.sign, term.cohort][term.setting] = thetas
        averages: dict[_Term, Average] = {}
        for (sign, cohort), group in groups.items():
            results = compute_averages(self.spec, self.quantity, cohort, group, gradients=gradients)
            averages |= {_Term(sign, cohort, setting): results[setting] for setting in group}
        return averages

    def _sum_terms(self, values: dict[_Term, np.ndarray]) -> np.ndarray:
        return np.array(
            [sum(term.sign * values[term] for term in terms) for terms in self.terms_by_effect]
        )


def tabulate_average_effects(
    spec: DesignSpec, estimate: Estimate, cohort: Cohort, variables: dict[str, Variable], on: Target
) -> pd.DataFrame:
    """The mean derivative for a number, and the mean change from the reference for a category."""
    labels, quantity = parse_target(spec, on)
    comparisons, terms = list_comparisons(spec.design, variables), {}
    for name, comparison in comparisons.items():
        if comparison is not None:
            terms[name] = [_Term(1, cohort, comparison.setting)]
            if comparison.reference is not None:
                terms[name].append(_Term(-1, cohort, comparison.reference))

    def build_index(names: list[str]) -> pd.Index:
        if len(labels) == 1:
            return pd.Index(names, name="variable")
        return pd.MultiIndex.from_product([labels, names], names=["on", "variable"])

    if not terms:
        return pd.DataFrame(np.nan, build_index(list(comparisons)), list(estimate.columns))
    thinned = estimate.thin(max(_MAX_EVALUATIONS // len(cohort), _MIN_DRAWS))
    effects = _AverageEffects(spec, quantity, list(terms.values()))
    table = thinned.tabulate_effects(effects, build_index(list(terms)))
    if len(terms) == len(comparisons):
        return table
    return table.reindex(build_index(list(comparisons)))


def tabulate_contrast(
    spec: DesignSpec, estimate: Estimate, first: Cohort, second: Cohort, on: Target
) -> pd.DataFrame:
    """The first group's average minus the second's."""
    labels, quantity = parse_target(spec, on)
    terms = [_Term(1, first, Setting()), _Term(-1, second, Setting())]
    effects = _AverageEffects(spec, quantity, [terms])
    return estimate.tabulate_effects(effects, pd.Index(labels, name="on"))
