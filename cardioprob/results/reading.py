"""Reading new patients as the training data were read."""

import os
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from cardioprob.data.cleaning.rules import ColumnUse
from cardioprob.data.cohort import Cohort, Data, read_cohort
from cardioprob.data.columns import Code
from cardioprob.data.files.loading import load_table
from cardioprob.design.matrix import Design
from cardioprob.errors import DataError, ExtrapolationWarning
from cardioprob.results.labelling import check_same_coding
from cardioprob.results.training import Training, Variable

_PACKAGE_PREFIX = f"{Path(__file__).parent.parent}{os.sep}"


@dataclass(frozen=True, eq=False)
class PatientReader:
    """Reads tables with the levels, ranges and missing values of the training data."""

    design: Design
    training: Training

    def list_columns(self, outcome: bool = False, by: str | None = None) -> list[str]:
        """The columns to read, with those of categories marked as `Code`."""
        formula = self.design.formula
        names = formula.variables if outcome else formula.inputs
        return [*names, *map(Code, self.design.levels), *([Code(by)] if by else [])]

    def read_patients(
        self, data: Data, weights: str | None = None, outcome: bool = False, by: str | None = None
    ) -> Cohort:
        """A conformed cohort. It warns of values outside the training range."""
        cohort = self._read_conformed(data, weights, outcome, by)
        if messages := self._describe_extrapolation(cohort):
            warnings.warn(
                " ".join(messages),
                ExtrapolationWarning,
                stacklevel=2,
                skip_file_prefixes=(_PACKAGE_PREFIX,),
            )
        return cohort

    def read_weighted(
        self, data: Data, weights: str | None = None, outcome: bool = False, by: str | None = None
    ) -> Cohort:
        """As `read_patients`. `weights` defaults to the training column, if `data` has it."""
        default = self.training.weights_column
        if weights is None and default is not None and not isinstance(data, Cohort):
            data = load_table(data, [*self.list_columns(outcome, by), default])
            weights = default if data.find_columns([default]) else None
        return self.read_patients(data, weights, outcome, by)

    def tabulate_extrapolation(self, data: Data) -> pd.DataFrame:
        """By row and numeric covariate, whether the value lies outside the training range."""
        cohort = self._read_conformed(data)
        masks = [
            variable.mark_outside(np.asarray(cohort.columns[name]))
            for name, variable in self._covariates.items()
        ]
        values, index = cohort.restore(np.reshape(masks, (len(masks), len(cohort))).T)
        return pd.DataFrame(values == 1, index, list(self._covariates))

    @cached_property
    def _covariates(self) -> dict[str, Variable]:
        """The numeric inputs with a coefficient. An exposure has none, so it is not checked."""
        variables, covariates = self.training.variables, self.design.formula.covariates
        return {name: variable for name, variable in variables.items() if name in covariates}

    @cached_property
    def _column_uses(self) -> dict[str, ColumnUse]:
        """The type, the levels or range, and the missing values of each input in training."""
        design, uses = self.design, {}
        for name in design.formula.inputs:
            if name in design.levels:
                uses[name] = ColumnUse(is_category=True, known_levels=design.levels[name])
            elif variable := self.training.variables.get(name):
                is_category = name in design.formula.declared_categorical
                known_range = variable.lowest, variable.highest
                uses[name] = ColumnUse(is_category, not is_category, known_range=known_range)
        for name, values in self.training.stated_missing.items():
            uses[name] = uses.get(name, ColumnUse())._replace(known_missing=values)
        restores = self.training.restores_decimals
        return {name: use._replace(restores_decimals=restores) for name, use in uses.items()}

    def _read_conformed(
        self, data: Data, weights: str | None = None, outcome: bool = False, by: str | None = None
    ) -> Cohort:
        cohort = read_cohort(
            data,
            self.list_columns(outcome, by),
            weights=weights,
            known_uses=self._column_uses,
            are_profiles=not outcome,
        )
        check_same_coding(cohort, self.training.labels)
        if cohort is data:
            # Results for a cohort that was read before have no NaN rows for those that it dropped.
            cohort = replace(cohort, kept=None)
        return self.design.conform_cohort(cohort)

    def _describe_extrapolation(self, cohort: Cohort) -> list[str]:
        messages = []
        for name, variable in self._covariates.items():
            lowest, highest = cohort.bounds.get(name, (-np.inf, np.inf))
            if variable.lowest <= lowest and highest <= variable.highest:
                continue
            if (is_outside := variable.mark_outside(np.asarray(cohort.columns[name]))).any():
                messages.append(
                    f"{name} is outside its training range ({variable.lowest:g} to "
                    f"{variable.highest:g}) in {np.count_nonzero(is_outside):,} of "
                    f"{len(cohort):,} complete rows, first "
                    f"{cohort.locate(is_outside.argmax(), name)}."
                )
        return messages


def check_weights_have_data(data: "Data | None", weights: str | None) -> None:
    """Raise `DataError` if `weights` is given without `data`."""
    if data is None and weights is not None:
        raise DataError(
            f"weights={weights!r} names a column of `data`, and no data were given. Without "
            "data, the patients and weights are those of the fit."
        )
