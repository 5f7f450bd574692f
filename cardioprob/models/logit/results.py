"""The results of logistic regression. A fit and a posterior bind the functions that they share."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, gammaln, logsumexp

from cardioprob.display.tables import format_number
from cardioprob.errors import DataError
from cardioprob.estimation.bartlett import estimate_excess, sum_squared_leverages
from cardioprob.models.logit.solution import LogitSolution
from cardioprob.results.equation import Equation, format_logistic_risk, format_predictor
from cardioprob.results.fit import Fit
from cardioprob.results.posterior import Posterior
from cardioprob.results.result import Result

_MIN_BARTLETT_FACTOR = 1.03  # below it, the chi-square test rejects at most about 5.4%
_MAX_SPARSE_EVENTS_PER_TERM = 200


class LikelihoodRatio(NamedTuple):
    """A likelihood-ratio test, and how its p-value was found."""

    statistic: float
    df: float
    p: float
    method: str


def _tabulate_odds_ratios(self: Result) -> pd.DataFrame:
    """Odds ratios per unit, with 95% limits. A posterior's estimate is the geometric mean."""
    if self.spec.get_intercept_column() is None:
        raise DataError("With no intercept, exp(coefficient) can be odds and no ratio. Add one.")
    table = self.summary().drop(index="Intercept", errors="ignore")
    with np.errstate(over="ignore"):
        ratios = np.exp(table[["estimate", "lower", "upper"]])
    return pd.concat([ratios, table.filter(["p"])], axis=1)


def _build_logit_tables(self: Result) -> dict[str, pd.DataFrame]:
    tables = {"Coefficients": self.summary()}
    if self.spec.get_intercept_column() is not None and self.spec.get_slope_columns():
        tables["Odds ratios"] = _tabulate_odds_ratios(self)
    return tables


def _build_logit_equation(self: Result) -> Equation:
    eta = format_predictor(self.spec.design, self._coefficients, "eta")
    return Equation([eta, format_logistic_risk(self.spec)])


class LogitFit(Fit):
    """A logistic regression."""

    solution: LogitSolution

    odds_ratios = _tabulate_odds_ratios
    _build_printed_tables = _build_logit_tables
    _build_equation = _build_logit_equation

    def lr_test(self) -> LikelihoodRatio:
        """The likelihood-ratio test of all slopes; penalised, for Firth's method.

        It assumes independent patients, so a fit with robust or clustered errors gets no p-value.
        Nor does a model with no intercept, whose null would be a risk of one half. In a small
        or sparse cohort the p-value has Bartlett's correction, and `method` says so.
        """
        statistic, df = max(self.solution.lr_statistic, 0.0), len(self.spec.get_slope_columns())
        if not df or self.spec.get_intercept_column() is None or self.solution.robust:
            return LikelihoodRatio(statistic, df, np.nan, "chi-square")
        factor = self._get_bartlett_table()["factor"].iloc[0]
        if factor < _MIN_BARTLETT_FACTOR:
            factor = 1.0
        p = chdtrc(df, statistic / factor)
        if self.solution.limits:
            p = max(p, self._bound_separation_probability(statistic, df))
        method = "chi-square" if factor == 1 else "chi-square, Bartlett-corrected"
        return LikelihoodRatio(statistic, df, float(p), method)

    def _bound_separation_probability(self, statistic: float, df: int) -> float:
        """The probability of outcomes as separated as these, which chi-square's tail understates.

        Each such set of outcomes has a probability of about exp(-statistic / 2). There are two if
        one group is separated, and 2 Σ C(n - 1, i) over i ≤ df if all patients are (Cover, 1965).
        """
        log_count = np.log(2)
        if self.loglik > -1e-6:
            sizes = np.arange(df + 1)
            log_count += logsumexp(gammaln(self.n) - gammaln(sizes + 1) - gammaln(self.n - sizes))
        return float(np.exp(min(log_count - statistic / 2, 0)))

    def _get_bartlett_table(self) -> pd.DataFrame:
        """The statistic's mean under the null hypothesis over its df, as a table to be saved."""

        def compute_table() -> pd.DataFrame:
            cohort, df, excess = self.training.cohort, len(self.spec.get_slope_columns()), 0.0
            rarer_count = min(self.training.events or 0, self.n - (self.training.events or 0))
            is_sparse = rarer_count < _MAX_SPARSE_EVENTS_PER_TERM * df or self.solution.limits
            if cohort is not None and df and is_sparse and not self.solution.is_firth:
                leverages = sum_squared_leverages(self.spec, cohort) - 1 / self.n
                excess = estimate_excess(leverages, rarer_count / self.n) / df
                excess *= self.n / max(self.n - df - 1, 1)  # for the terms of higher order
            return pd.DataFrame({"factor": [1 + excess]}, ["lr_test"])

        return self._get_cached_table("bartlett", compute_table)

    def compute_saved_tables(self) -> dict[str, pd.DataFrame]:
        return super().compute_saved_tables() | {"bartlett": self._get_bartlett_table()}

    def _compute_summary(self) -> pd.DataFrame:
        table = super()._compute_summary()
        if self.solution.is_firth:
            profiles = self._build_profiles(list(table.index))
            limits = [
                (*profile.compute_interval(0.95), profile.compute_p()) for profile in profiles
            ]
            table.update(pd.DataFrame(limits, table.index, ["estimate", "lower", "upper", "p"]))
        return table

    def _describe_method(self) -> str:
        test, line = self.lr_test(), super()._describe_method()
        if self.solution.is_firth:
            line = (
                f"Penalised {line[0].lower()}{line[1:]}\nIntervals and tests are from the "
                "penalised profile"
            )
        if np.isnan(test.p):
            return line
        return (
            f"{line}\nLikelihood-ratio test: chi-square {test.statistic:.2f} on {test.df} df, p "
            f"{format_number(test.p, 'p')}{test.method.removeprefix('chi-square')}"
        )


class LogitPosterior(Posterior):
    """The posterior of a logistic regression."""

    odds_ratios = _tabulate_odds_ratios
    _build_printed_tables = _build_logit_tables
    _build_equation = _build_logit_equation
