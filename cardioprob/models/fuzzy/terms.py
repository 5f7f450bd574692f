"""The terms of an estimated fuzzy score: weights, knots, memberships and equation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Cohort
from cardioprob.design.matrix import iterate_chunks
from cardioprob.inference.devices import float64
from cardioprob.likelihoods.learned_score import ROUNDING
from cardioprob.likelihoods.memberships import high, low
from cardioprob.models.fuzzy.spec import FuzzySpec
from cardioprob.results.equation import (
    Equation,
    format_logistic_risk,
    format_membership,
    format_sum,
)
from cardioprob.results.estimate import Draws
from cardioprob.results.prediction import evaluate_by_draw
from cardioprob.results.training import Variable

_CHUNK_ROWS = 16384
_CURVE_POINTS = 301
_MAX_DRAWS = 1000
_MEMBERSHIP_FUNCTIONS = {"high": high, "low": low}
_SCORE_DECIMALS = 13  # Equal sums of piecewise-linear memberships differ beyond these.


@dataclass(frozen=True, eq=False)
class ScoreTerms:
    """A learned score takes its weights and knots from `params`, and any other from `spec`."""

    spec: FuzzySpec
    params: pd.Series
    point: Draws

    @property
    def is_learned(self) -> bool:
        """Whether the weights and knots are parameters."""
        return self.spec.weighting == "learned"

    @property
    def weight_names(self) -> list[str]:
        """The names of a learned score's weights in `params`."""
        return [f"weight.{name}" for name in self.spec.get_term_names()]

    @property
    def weights(self) -> pd.Series:
        """Each membership's weight in the score."""
        values = self.params[self.weight_names].to_numpy() if self.is_learned else self.spec.weights
        return pd.Series(values, self.spec.get_term_names(), name="weight")

    @property
    def knots(self) -> pd.DataFrame:
        """Each term's `lower` and `upper` knot, and its `direction` of risk."""
        names, design = self.spec.get_term_names(), self.spec.design
        nodes = [factor.node for factor in design.formula.factors]
        if self.is_learned:
            knots = [self.params[[f"lower.{name}", f"upper.{name}"]].tolist() for name in names]
        else:
            knots = [design.state[node.text]["knots"] for node in nodes]
        table = pd.DataFrame(knots, names, ["lower", "upper"])
        return table.assign(direction=[node.name for node in nodes])

    def compute_memberships(self, cohort: Cohort) -> np.ndarray:
        """Memberships by row and term."""
        chunks = [self._evaluate_chunk(chunk).T for _, chunk in iterate_chunks(cohort, _CHUNK_ROWS)]
        return np.concatenate([np.empty((0, len(self.spec.names) - 1)), *chunks])

    def compute_scores(self, cohort: Cohort) -> np.ndarray:
        """The weighted sum of each row's memberships."""
        weights, chunks = self.weights.to_numpy()[:, None], [np.empty(0)]
        for _, chunk in iterate_chunks(cohort, _CHUNK_ROWS):
            # BLAS would round a matrix product differently by row position.
            chunks.append((weights * self._evaluate_chunk(chunk)).sum(axis=0))
        scores = np.concatenate(chunks)
        return scores if self.is_learned else scores.round(_SCORE_DECIMALS)

    def compute_curves(self, variables: dict[str, Variable]) -> dict[str, pd.Series]:
        """Each membership, indexed by values of its predictor on both sides of the knots."""
        knots, curves = self.knots, {}
        terms = zip(knots.index, self.spec.design.formula.factors, self._roundings, strict=True)
        for name, factor, rounding in terms:
            lower, upper = knots["lower"][name], knots["upper"][name]
            margin = (upper - lower) / 2
            start = lower - margin
            if variable := variables.get(factor.node.operands[0].text):
                start = max(start, min(variable.lowest, lower))
            x = np.linspace(start, upper + margin, _CURVE_POINTS)
            function = float64(_MEMBERSHIP_FUNCTIONS[factor.node.name])
            curves[name] = pd.Series(np.asarray(function(x, lower, upper, rounding=rounding)), x)
        return curves

    def tabulate(self) -> pd.DataFrame:
        """Each term's direction, knots, own AUC and weight."""
        table = self.knots[["direction", "lower", "upper"]]
        table = table.set_axis(["risk", "first knot", "second knot"], axis=1)
        return table.assign(AUC=list(self.spec.aucs), weight=self.weights)

    def list_notes(self) -> list[str]:
        """Notes on the terms' directions and on knots that the data set."""
        notes = []
        for name, auc in zip(self.spec.get_term_names(), self.spec.aucs, strict=True):
            if auc < 0.5:
                note = f"{name} runs against its stated direction (AUC {auc:.3f})."
                if self.spec.weighting == "dxy":
                    note += " Its negative Dxy weight is kept, as in the paper."
                notes.append(note)
        if self.spec.design.formula.has_learned_columns:
            notes.append(
                "Knots that the formula leaves open come from the data's quartiles; the rule is "
                "not the paper's."
            )
        return notes

    def build_equation(self) -> Equation:
        """The score, its map to a risk, and a learned score's memberships."""
        score = format_sum(zip(self.weights, self.spec.names[1:], strict=True))
        slope = 1 if self.is_learned else self.params["score"]
        eta = format_sum([(self.params["Intercept"], ""), (slope, "score")])
        lines = [f"score = {score}", f"eta = {eta}", format_logistic_risk(self.spec)]
        if not self.is_learned:
            return Equation(lines)
        knots, factors = self.knots, self.spec.design.formula.factors
        terms = zip(factors, knots["lower"], knots["upper"], self._roundings, strict=True)
        return Equation(lines, [format_membership(factor.node, *ramp) for factor, *ramp in terms])

    @property
    def _roundings(self) -> list[float]:
        """The scale of each membership's rounded corners, which only a learned score has."""
        fraction = ROUNDING if self.is_learned else 0.0
        return [fraction * abs(width) for _, width in self.spec.get_ramps()]

    def _evaluate_chunk(self, chunk: Cohort) -> np.ndarray:
        """Memberships by term and row."""
        if not self.is_learned:
            return self.spec.design.build_matrix(chunk)[1:]
        draws = self.point.thin(_MAX_DRAWS)
        return draws.average(evaluate_by_draw(self.spec, draws.thetas, chunk, "memberships"))
