"""The methods that a fit and a posterior share. Each reads its data and calls one module."""

__lazy_modules__ = [
    "cardioprob.display.figures.counts",
    "cardioprob.display.figures.estimates",
    "cardioprob.display.figures.risk",
    "cardioprob.results.saving.model_formats",
    "cardioprob.results.saving.schema",
    "cardioprob.results.saving.writer",
    "matplotlib.figure",
]

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import overload

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cardioprob.data.cohort import Cohort, Data, require_patients
from cardioprob.design.outcome import Level
from cardioprob.design.spec import DesignSpec
from cardioprob.design.transform import ParameterTransform
from cardioprob.display.figures.counts import plot_frequencies, plot_residuals, plot_rootogram
from cardioprob.display.figures.estimates import plot_forest
from cardioprob.display.figures.risk import plot_decision_curves
from cardioprob.display.tables import Printable, Printout
from cardioprob.errors import DataError
from cardioprob.estimation.estimator import Estimator
from cardioprob.options import check_integer, check_level
from cardioprob.results import evaluation, figures, prediction
from cardioprob.results.comparisons import describe_comparisons, list_comparisons
from cardioprob.results.effects import tabulate_average_effects, tabulate_contrast
from cardioprob.results.equation import Equation, build_family_equation, format_equation
from cardioprob.results.estimate import Draws, Estimate
from cardioprob.results.labelling import label_rows
from cardioprob.results.pairing import pair_cohorts
from cardioprob.results.quantity import Quantity, Target, parse_target
from cardioprob.results.reading import PatientReader, check_weights_have_data
from cardioprob.results.residuals import compute_quantile_residuals
from cardioprob.results.saving.model_formats import ModelFormat
from cardioprob.results.saving.schema import EstimateRecord
from cardioprob.results.saving.writer import save_result
from cardioprob.results.training import Training

_build_index = lru_cache(maxsize=64)(pd.Index)  # building one takes a tenth of a small fit


@dataclass(frozen=True, eq=False, repr=False)
class Result(Printable):
    """A model with estimates: the common part of `Fit` and `Posterior`."""

    model: Estimator
    spec: DesignSpec
    training: Training

    # Estimates

    @property
    def params(self) -> pd.Series:
        """Estimates by name, in the data's own units."""
        values = self.point.average(self.transform.constrain(self.point.thetas))
        return pd.Series(values, self._param_index, name="estimate")

    @property
    def n(self) -> int:
        """The number of patients used, counting weights."""
        return self.training.n

    @property
    def dropped(self) -> pd.Index:
        """Index labels of the rows left out for missing values."""
        return self.training.dropped

    @property
    def notes(self) -> list[str]:
        """What the reader must know before reporting the result."""
        training = self.training
        return [*training.notes, *describe_comparisons(self.spec.design, training.variables)]

    def summary(self) -> pd.DataFrame:
        """By name: `estimate`, `se`, 95% `lower` and `upper`, then `p`, or `r_hat` and `ess`."""
        return self._get_cached_table("summary", self._compute_summary)

    def equation(self) -> str:
        """The model written out in the data's own units, to check by hand."""
        caveats = self._list_equation_caveats()
        return format_equation(self.spec.design, self._build_equation(), caveats)

    def save(self, path: str | os.PathLike) -> None:
        """Write a file for `cp.load`. It keeps estimates and summaries, and no patient's row."""
        save_result(self, path)

    # Predictions

    @overload
    def predict(self, data: Data, interval: None = None) -> pd.Series: ...

    @overload
    def predict(self, data: Data, interval: float) -> pd.DataFrame: ...

    def predict(self, data: Data, interval: float | None = None) -> pd.Series | pd.DataFrame:
        """The expected outcome, on `data`'s index. Rows with missing values give NaN.

        Parameters
        ----------
        interval
            A level such as 0.95, for a DataFrame of `estimate`, `lower` and `upper`.

        Warns
        -----
        ExtrapolationWarning
            If a covariate lies outside the range of the training data.
        """
        if interval is not None:
            return self._tabulate_intervals(data, Quantity(), interval)
        cohort = self.read(data)
        estimates = prediction.predict_estimates(self.spec, self.point, cohort, Quantity())
        values, index = cohort.restore(estimates)
        return pd.Series(values[:, 0], index, name="estimate", copy=False)

    def probabilities(self, data: Data, *, upto: int | None = None) -> pd.DataFrame:
        """The probability of each value of a discrete outcome, one column per value.

        An unbounded count gets columns until under 1e-9 is left, or those from 0 to `upto`.
        """
        if upto is not None:
            check_integer("upto", upto, 0)
        cohort = self.read(data)
        probabilities = prediction.predict_probabilities(self.spec, self.point, cohort, upto)
        values, index = cohort.restore(probabilities)
        columns = list(self.spec.outcome.levels[: values.shape[1]]) or None
        return pd.DataFrame(values, index, columns, copy=False)

    def probability(self, data: Data, on: Target, *, interval: float = 0.95) -> pd.DataFrame:
        """The probability of a value, a list of values or "multivessel", with its interval."""
        labels, quantity = parse_target(self.spec, on)
        if len(labels) > 1:
            raise DataError("probability() gives one quantity. Use probabilities() for all values.")
        return self._tabulate_intervals(data, quantity, interval)

    @overload
    def simulate(self, data: Data, seed: int = 0, *, draws: None = None) -> pd.Series: ...

    @overload
    def simulate(self, data: Data, seed: int = 0, *, draws: int) -> pd.DataFrame: ...

    def simulate(
        self, data: Data, seed: int = 0, *, draws: int | None = None
    ) -> pd.Series | pd.DataFrame:
        """Random outcomes: a Series, or a DataFrame with a column for each of `draws`.

        A fit simulates at its estimates. A posterior takes another draw for each column.
        """
        draw_count = 1 if draws is None else draws
        check_integer("seed", seed, 0)
        check_integer("draws", draw_count, 1)
        cohort = self.read(data)
        table = prediction.tabulate_simulations(self.spec, self.point, cohort, draw_count, seed)
        return table[0].rename(self._outcome_name) if draws is None else table

    def outside_range(self, data: Data) -> pd.DataFrame:
        """By row and numeric covariate, whether the value lies outside the training range."""
        return self._reader.tabulate_extrapolation(data)

    # Effects

    def effects(
        self, data: "Data | None" = None, *, on: Target = "mean", weights: str | None = None
    ) -> pd.DataFrame:
        """Average marginal effects by variable, in `summary`'s columns.

        A number's effect is the average derivative, per unit. A category's or a 0/1 variable's is
        the average change from its reference level.

        Parameters
        ----------
        data, weights
            The patients to average over; by default those of the fit.
        on
            ``"mean"``, the expected outcome; a value or a list of values, for its probability;
            ``"multivessel"``, P(outcome ≥ 2); or ``"probabilities"``, each value in turn.
        """
        check_weights_have_data(data, weights)
        if data is not None:
            return self._tabulate_effects(self._reader.read_weighted(data, weights), on)
        labels, quantity = parse_target(self.spec, on)
        key = "effects"
        if quantity.values is not None:
            key = f"effects on {labels} of {quantity.values.tolist()}"
        return self._get_cached_table(
            key, lambda: self._tabulate_effects(self.training.require_cohort("these effects"), on)
        )

    def contrast(self, first: Data, second: Data, *, on: Target = "mean") -> pd.DataFrame:
        """One patient profile minus another, in `summary`'s columns. `on` is as in `effects`.

        A profile is a dict of values, or a table of patients to average over. Two tables with the
        same index describe the same patients, so a row with a missing value in either is left out
        of both.
        """
        groups = pair_cohorts(self._reader.read_weighted(first), self._reader.read_weighted(second))
        for group in groups:
            require_patients(group)
        return tabulate_contrast(self.spec, self._estimate, *groups, on)

    # Comparisons with observed outcomes

    def evaluate(
        self, data: Data, *, weights: str | None = None, by: str | None = None
    ) -> pd.DataFrame:
        """Performance on other patients: `estimate`, 95% `lower` and `upper`, and `n`, by metric.

        On the training patients these figures are optimistic: use `cp.validate` for those.

        Parameters
        ----------
        weights
            A column of frequency weights; by default the fit's own, if `data` has that column.
        by
            A column of subgroups. The index is then the subgroup and the metric.
        """
        cohort, outcome = self.read_observed(data, weights, by)
        return evaluation.tabulate_metrics(self.spec, self.point, cohort, outcome, by)

    def calibration(
        self, data: "Data | None" = None, *, weights: str | None = None, bins: int | None = None
    ) -> pd.DataFrame:
        """Observed against predicted risk, with 95% limits: a smooth curve, or so many `bins`."""
        return self._predict_risks(data, weights).tabulate_calibration(bins)

    def decision_curve(
        self, data: "Data | None" = None, *, weights: str | None = None
    ) -> pd.DataFrame:
        """The net benefit of treating by this model, of treating all and of none, by threshold."""
        return self._predict_risks(data, weights).tabulate_net_benefit()

    def frequencies(
        self, data: "Data | None" = None, *, weights: str | None = None
    ) -> pd.DataFrame:
        """The `observed` and `expected` number of patients with each value of the outcome."""
        cohort, outcome = self.read_observed(data, weights)
        return evaluation.tabulate_frequencies(self.spec, self.point, cohort, outcome)

    def residuals(
        self, data: "Data | None" = None, *, weights: str | None = None, seed: int = 0
    ) -> pd.Series:
        """Quantile residuals, randomised for a discrete outcome: normal if the model is right."""
        return self._compute_residuals(data, weights, seed)[1]

    # Figures

    def plot(self) -> Figure:
        """A forest plot of the average marginal effects."""
        return plot_forest({"": self.effects()}, f"Change in expected {self._outcome_name}")

    def plot_calibration(self, data: "Data | None" = None, *, weights: str | None = None) -> Figure:
        """The calibration curve with its band, and groups of patients with their sizes."""
        risks = self._predict_risks(data, weights)
        return figures.plot_calibration_with_bins(self.model.title, risks)

    def plot_decision(self, data: "Data | None" = None, *, weights: str | None = None) -> Figure:
        """The decision curve."""
        return plot_decision_curves({self.model.title: self.decision_curve(data, weights=weights)})

    def plot_frequencies(self, data: "Data | None" = None, *, weights: str | None = None) -> Figure:
        """Observed against expected patients, by class."""
        return plot_frequencies(self.frequencies(data, weights=weights))

    def plot_rootogram(self, data: "Data | None" = None, *, weights: str | None = None) -> Figure:
        """A hanging rootogram: bars that miss the axis show where the model misfits."""
        return plot_rootogram(self.frequencies(data, weights=weights))

    def plot_residuals(
        self, data: "Data | None" = None, *, weights: str | None = None, seed: int = 0
    ) -> Figure:
        """Quantile residuals against the normal's quantiles, and against the predictions."""
        cohort, residuals = self._compute_residuals(data, weights, seed)
        predicted = prediction.predict_estimates(self.spec, self.point, cohort, Quantity())
        return plot_residuals(residuals.to_numpy(), predicted[:, 0])

    def plot_probabilities(self, variable: str, *, at: Mapping[str, Level] | None = None) -> Figure:
        """Each value's probability along a numeric covariate, with 95% bands.

        Other covariates are as given in `at`, or else at their mean or reference level.
        """
        self.training.get_range(variable)  # fails before `_estimate` can start a bootstrap
        return figures.plot_probability_curves(
            self.spec, self._estimate, self._reader, variable, at or {}
        )

    # For other packages of cardioprob

    @cached_property
    def transform(self) -> ParameterTransform:
        """The map from theta to the named parameters."""
        return self.model.build_transform(self.spec)

    @property
    def point(self) -> Draws:
        """The thetas that point estimates average over. It never starts a bootstrap."""
        raise NotImplementedError

    @property
    def needs_bootstrap(self) -> bool:
        """Whether the intervals of predictions and effects require a bootstrap."""
        return False

    def read(self, data: Data) -> Cohort:
        """New patients, coded as in training. It warns of values outside the training range."""
        return self._reader.read_patients(data)

    def read_observed(
        self, data: "Data | None", weights: str | None = None, by: str | None = None
    ) -> tuple[Cohort, np.ndarray]:
        """Patients with their coded outcomes; by default those of the fit."""
        check_weights_have_data(data, weights)
        if data is None:
            cohort = self.training.require_cohort("checks against outcomes")
        else:
            cohort = self._reader.read_weighted(data, weights, outcome=True, by=by)
        require_patients(cohort)
        return cohort, self.model.read_outcome(cohort, self.spec.outcome)[1]

    def list_columns(self) -> list[str]:
        """The columns that a prediction reads, with those of categories marked as `Code`."""
        return self._reader.list_columns()

    def list_continuous_covariates(self) -> list[str]:
        """The covariates whose marginal effect is a derivative."""
        comparisons = list_comparisons(self.spec.design, self.training.variables)
        return [
            name
            for name, comparison in comparisons.items()
            if comparison and comparison.setting.is_derivative
        ]

    def compute_saved_tables(self) -> dict[str, pd.DataFrame]:
        """The tables that need the training rows, and so are kept in a saved file."""
        return {"summary": self.summary(), "effects": self.effects()}

    def _encode_estimate(self, model_format: ModelFormat) -> EstimateRecord:
        """The estimate's section of a saved file."""
        raise NotImplementedError

    def describe_patients(self) -> str:
        """The number of patients used and left out, and which value is the event."""
        return self.training.describe_patients(self.spec)

    def build_printout(self) -> Printout:
        """The content to print, before formatting."""
        tables = {
            caption: label_rows(table, self.training.labels)
            for caption, table in self._build_printed_tables().items()
        }
        header_lines = [self.describe_patients(), self._describe_method()]
        title = f"{self.model.title}: {self.model.formula}"
        return Printout(title, header_lines, tables, self.notes)

    # A subclass defines `point` and the members that raise here, and may override the others.

    @property
    def _estimate(self) -> Estimate:
        """The source of intervals."""
        raise NotImplementedError

    def _compute_summary(self) -> pd.DataFrame:
        raise NotImplementedError

    def _describe_method(self) -> str:
        raise NotImplementedError

    def _build_printed_tables(self) -> dict[str, pd.DataFrame]:
        return {"Coefficients": self.summary()}

    def _build_equation(self) -> Equation:
        """The model's own lines of `equation`."""
        return build_family_equation(self.spec, self.params, self._coefficients)

    def _list_equation_caveats(self) -> list[str]:
        return []

    @property
    def _coefficients(self) -> pd.Series:
        """The `params` that have a term in the equation."""
        return self.params

    def _check_residuals_exist(self) -> None:
        """Raise `DataError` if the fitted distribution is degenerate."""

    # Steps that several methods share

    @property
    def _outcome_name(self) -> str:
        return self.spec.design.formula.outcome.text

    @property
    def _param_index(self) -> pd.Index:
        return _build_index(self.transform.names).view()

    @cached_property
    def _reader(self) -> PatientReader:
        return PatientReader(self.spec.design, self.training)

    @cached_property
    def _table_cache(self) -> dict[str, pd.DataFrame]:
        """A loaded result starts with the tables that need its patients."""
        return dict(self.training.saved_tables)

    def _get_cached_table(self, key: str, compute: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        if key not in self._table_cache:
            self._table_cache[key] = compute()
        return self._table_cache[key].copy()

    def _tabulate_intervals(self, data: Data, quantity: Quantity, level: float) -> pd.DataFrame:
        check_level(level)
        cohort = self.read(data)
        return prediction.tabulate_intervals(self.spec, self._estimate, cohort, quantity, level)

    def _tabulate_effects(self, cohort: Cohort, on: Target) -> pd.DataFrame:
        require_patients(cohort)
        variables = self.training.variables
        return tabulate_average_effects(self.spec, self._estimate, cohort, variables, on)

    def _predict_risks(self, data: "Data | None", weights: str | None) -> evaluation.ObservedRisks:
        if not self.spec.outcome.has_event:
            raise DataError("Calibration and decision curves are for a binary outcome.")
        return evaluation.predict_risks(self.spec, self.point, *self.read_observed(data, weights))

    def _compute_residuals(
        self, data: "Data | None", weights: str | None, seed: int
    ) -> tuple[Cohort, pd.Series]:
        """The patients, with one row each, and their residuals."""
        check_integer("seed", seed, 0)
        cohort, outcome = self.read_observed(data, weights)
        self._check_residuals_exist()
        patients, outcome = cohort.expanded(), cohort.repeated(outcome)
        return patients, compute_quantile_residuals(self.spec, self.point, patients, outcome, seed)
