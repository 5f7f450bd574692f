"""The results of proportional-odds regression."""

from cardioprob.results.equation import Equation, format_difference, format_predictor
from cardioprob.results.fit import Fit
from cardioprob.results.posterior import Posterior
from cardioprob.results.result import Result


def _build_ordinal_equation(self: Result) -> Equation:
    levels = self.spec.outcome.levels[:-1]
    lines = [format_predictor(self.spec.design, self._coefficients, "eta")]
    for level, cut in zip(levels, self.params.iloc[-len(levels) :], strict=True):
        exponent = format_difference("eta", cut)
        lines.append(f"P({self._outcome_name} <= {level}) = 1 / (1 + exp({exponent}))")
    return Equation(lines)


class OrdinalFit(Fit):
    """A proportional-odds regression."""

    _build_equation = _build_ordinal_equation


class OrdinalPosterior(Posterior):
    """The posterior of a proportional-odds regression."""

    _build_equation = _build_ordinal_equation
