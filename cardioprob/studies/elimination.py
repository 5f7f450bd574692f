"""Dropping an interaction formula's factors one at a time."""

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Cohort
from cardioprob.design.formula import Part, format_formula
from cardioprob.design.spec import DesignSpec
from cardioprob.models.ipa.model import IPA
from cardioprob.models.ipa.results import IPAFit
from cardioprob.validation.reduction import build_reduced_problem, replace_formula
from cardioprob.validation.refitting import PointEstimate, fit_resample


def format_reduced_formula(model: IPA, kept: list[str]) -> str:
    """The formula with only these factors, in their original order."""
    terms = tuple((factor,) for factor in model.parsed.factors if factor.text in kept)
    return format_formula(model.parsed.outcome, Part(((), *terms)))


def keep_factors(model: IPA, kept: list[str]) -> IPA:
    """The model with only these factors."""
    return replace_formula(model, format_reduced_formula(model, kept))


def rank_factors(model: IPA, spec: DesignSpec, theta: np.ndarray) -> pd.Series:
    """Each factor's absolute main-effect coefficient, largest first: the paper's ranking."""
    transform, design = model.build_transform(spec), spec.design
    params = dict(zip(transform.names, transform.constrain(theta), strict=True))
    main_effects = [column[0] for column in design.encoding.components if len(column) == 1]
    magnitudes: dict[str, float] = {}
    for component in main_effects:
        name = design.formula.factors[component.factor].text
        magnitudes[name] = max(magnitudes.get(name, 0), abs(params[component.name]))
    return pd.Series(magnitudes).sort_values(ascending=False, kind="stable")


def fit_top_factors(model: IPA, factor_count: int, cohort: Cohort) -> PointEstimate:
    """Rank the factors on these patients, and fit the first `factor_count` of them."""
    model, problem = build_reduced_problem(model, cohort)
    theta = model.solve(problem).theta
    if factor_count >= len(model.parsed.factors):
        return PointEstimate(problem.spec, theta)
    ranking = rank_factors(model, problem.spec, theta)
    return fit_resample(keep_factors(model, list(ranking.index[:factor_count])), cohort)


def tabulate_elimination(model: IPA, fit: IPAFit, cohort: Cohort) -> pd.DataFrame:
    """The paper's Table 5. The line is that of predicted on actual values."""
    ranking, rows = list(rank_factors(model, fit.spec, fit.solution.theta).index), {}
    actual = fit.spec.outcome.to_outcome_units(fit.read_observed(None)[1])
    for factor_count in range(len(ranking), 0, -1):
        reduced_fit = keep_factors(model, ranking[:factor_count]).fit(cohort)
        intercept, slope = np.polynomial.polynomial.polyfit(
            actual, reduced_fit.predict(cohort), 1, w=np.sqrt(cohort.counts)
        )
        rows[factor_count] = {
            "dropped": ranking[factor_count] if factor_count < len(ranking) else "",
            "terms": len(reduced_fit.spec.names),
            "loss": reduced_fit.loss,
            "slope": slope,
            "intercept": intercept,
            "r2": reduced_fit.r2,
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("factors")


def tabulate_factors(model: IPA, fit: IPAFit, cohort: Cohort) -> pd.DataFrame:
    """Factors by their coefficient, and by the loss added by dropping each with its products."""
    magnitudes, losses = rank_factors(model, fit.spec, fit.solution.theta), {}
    for name in magnitudes.index:
        others = list(magnitudes.index.drop(name))
        losses[name] = keep_factors(model, others).fit(cohort).loss if others else fit.solution.tss
    added_losses = pd.Series(losses) - fit.loss
    return pd.DataFrame(
        {
            "coefficient_size": magnitudes,
            "rank": np.arange(1, len(magnitudes) + 1),
            "drop_one_loss": added_losses,
            "drop_one_rank": added_losses.rank(ascending=False, method="first").astype(int),
        }
    )
