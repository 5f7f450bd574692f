"""A count model's lines of `equation`."""

import pandas as pd

from cardioprob.design.matrix import Design
from cardioprob.likelihoods import Poisson
from cardioprob.likelihoods.counts import CountFamily
from cardioprob.results.equation import Equation, format_predictor, format_value

_NATURAL_PMF = (
    "f(y) = k(y) / sum(k(j), j = 0, 1, 2, ...)\n"
    "k(y) = exp(-y) * y^y / y! * exp(eta * y), with 0^0 = 1"
)


def build_count_equation(
    design: Design,
    family: CountFamily,
    params: pd.Series,
    coefficients: pd.Series,
    *,
    has_extra_zeros: bool,
) -> Equation:
    """The count part, its truncation, and the zero part if it `has_extra_zeros`."""
    is_natural = any(name.startswith("natural.") for name in params.index)
    is_merged = any(name.startswith("limit.") for name in params.index)
    if is_natural:
        # An offset is multiplied by phi, which is 0 where the coefficients are the natural ones.
        eta = format_predictor(design, coefficients, "eta", 0, "natural.", include_offsets=False)
        lines = [eta, _NATURAL_PMF]
    else:
        dispersions = {name: params[name] for name in family.params}
        lines = [format_predictor(design, coefficients, "eta"), "mu = exp(eta)"]
        lines += [f"{name} = {format_value(value)}" for name, value in dispersions.items()]
        is_poisson_limit = dispersions.get("alpha") == 0
        lines.append(Poisson().pmf_equation if is_poisson_limit else family.pmf_equation)
    count_pmf = "f(y)"
    if family.upper is not None:
        count_pmf, normaliser = "f(y) / F", f"F = sum(f(j), j = 0..{family.upper})"
        if is_merged or (is_natural and not family.mixture):
            normaliser += "; only f(y) / F is needed, so the infinite sum cancels"
        lines.append(normaliser)
    pmf = count_pmf
    if has_extra_zeros:
        zeta = format_predictor(design, coefficients, "zeta", 1, "limit." if is_merged else "zero.")
        lines += [zeta, "pi = 1 / (1 + exp(-zeta))"]
        pmf = f"pi * (y == 0) + (1 - pi) * {count_pmf}"
        if family.mixture and not is_merged:
            pmf = "(pi * (y == 0) + (1 - pi) * f(y)) / (pi + (1 - pi) * F)"
    return Equation([*lines, f"P({design.formula.outcome.text} = y) = {pmf}"])
