"""A fuzzy score's terms, and what it learns of them before its likelihood is maximised."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cardioprob.data.cohort import Cohort
from cardioprob.design.evaluation import evaluate_numeric
from cardioprob.design.expressions import Node
from cardioprob.design.spec import DesignSpec

type Weighting = Literal["equal", "auc", "dxy", "learned"]


@dataclass(frozen=True, eq=False)
class FuzzySpec(DesignSpec):
    """`aucs` are the predictors' own, in their stated directions. They give the `weights`."""

    weighting: Weighting = "equal"
    aucs: tuple[float, ...] = ()
    weights: tuple[float, ...] = ()

    @property
    def has_weights_from_outcome(self) -> bool:
        """Whether the weights were estimated before the slope, which voids its ordinary errors."""
        return self.weighting in ("auc", "dxy")

    def compute_weights(self, aucs: np.ndarray) -> np.ndarray:
        """The paper's weights."""
        return {"auc": aucs, "dxy": 2 * aucs - 1}.get(self.weighting, np.ones_like(aucs))

    def get_term_names(self) -> list[str]:
        """Each term's predictor, or the whole term where a predictor is used twice."""
        factors = self.design.formula.factors
        predictors = [factor.node.operands[0].text for factor in factors]
        return [
            name if predictors.count(name) == 1 else factor.text
            for name, factor in zip(predictors, factors, strict=True)
        ]

    def get_ramps(self) -> list[tuple[float, float]]:
        """Each membership's midpoint and its width, which is negative where low means risk."""
        ramps = []
        for factor in self.design.formula.factors:
            lower, upper = self.design.state[factor.node.text]["knots"]
            width = upper - lower if factor.node.calls("high") else lower - upper
            ramps.append(((lower + upper) / 2, width))
        return ramps

    def compute_directed_predictors(self, cohort: Cohort) -> np.ndarray:
        """Each membership's predictor by row, negated where low means risk."""
        operands = [factor.node.operands[0] for factor in self.design.formula.factors]
        values = np.array([evaluate_numeric(node, cohort, self.design.state) for node in operands])
        return values * np.sign(self.get_ramps())[:, 1:]


@dataclass(frozen=True, eq=False)
class LearnedScoreSpec(FuzzySpec):
    """The offsets are the predictors, scaled so that each stated ramp rises from -½ to ½."""

    def compute_offsets(self, cohort: Cohort) -> np.ndarray:
        midpoints, widths = np.array(self.get_ramps()).T[..., None]
        return self.compute_directed_predictors(cohort) / np.abs(widths) - midpoints / widths

    def list_offset_terms(self) -> list[list[tuple[Node, float]]]:
        terms = zip(self.design.formula.factors, self.get_ramps(), strict=True)
        return [[(factor.node.operands[0], width)] for factor, (_, width) in terms]
