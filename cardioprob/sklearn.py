"""Any cardioprob model as a scikit-learn estimator, for pipelines and grid search."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from cardioprob.data.columns import plain
from cardioprob.data.frames import convert_other_frame, convert_other_series
from cardioprob.data.label_encoding import detect_label_encoding
from cardioprob.errors import DataError, FormulaError
from cardioprob.likelihoods import BINARY
from cardioprob.models.model import Model, check_model
from cardioprob.results.fit import Fit
from cardioprob.results.posterior import Posterior

__all__ = ["Classifier", "Regressor"]
_WEIGHT_COLUMN = "sample_weight of scikit-learn"


class _Wrapper(BaseEstimator):
    result_: Fit | Posterior
    n_features_in_: int

    def __init__(self, model: Model, *, bayes: bool = False, seed: int = 0) -> None:
        self.model, self.bayes, self.seed = model, bayes, seed

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings, with the model's own as ``model__ridge`` and so on."""
        params = super().get_params(deep=False)
        if deep and dataclasses.is_dataclass(self.model):
            options = [field.name for field in dataclasses.fields(self.model) if field.init]
            params |= {f"model__{name}": vars(self.model)[name] for name in options}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change settings. A model is immutable, so it is replaced."""
        options = {
            name.removeprefix("model__"): params.pop(name)
            for name in list(params)
            if name.startswith("model__")
        }
        super().set_params(**params)
        if unknown := [name for name in options if f"model__{name}" not in self.get_params()]:
            raise DataError(f"{type(self.model).__name__} has no option {unknown[0]!r}.")
        if options:
            self.model = dataclasses.replace(self.model, **options)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        if dataclasses.is_dataclass(self.model):  # A grid search may start from a placeholder.
            tags.target_tags.positive_only = _needs_non_negative_outcome(self.model)
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a table with named columns, or to an array whose columns are x0, x1, …

        `y` goes by position. `sample_weight` counts patients, so it must be whole numbers. If the
        fit raises, the estimator is left unfitted.
        """
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        check_model(self.model)
        if self.model.parsed.outcome.node.kind != "name":
            raise FormulaError(
                "Here the outcome must be a plain name. Transform y before it is passed."
            )
        if y is None:
            raise DataError("fit requires y to be passed, but the target y is None.")
        named_table = _convert_named_table(X)
        table = self._name_columns(X) if named_table is None else named_table
        weights = None if sample_weight is None else _convert_column(sample_weight, "sample_weight")
        attributes = self._fit_attributes(table, _convert_column(y, "y"), weights)
        attributes["n_features_in_"] = table.shape[1]
        if named_table is not None:
            attributes["feature_names_in_"] = np.asarray(table.columns, dtype=object)
        self.__dict__.update(attributes)
        return self

    def _fit_attributes(
        self, table: pd.DataFrame, y: pd.Series, weights: pd.Series | None
    ) -> dict[str, Any]:
        """The fitted attributes, which `fit` sets only once all of them are known."""
        added_columns = {str(self.model.parsed.outcome.node.name): y.array}
        if weights is not None:
            added_columns[_WEIGHT_COLUMN] = weights.array
        if any(len(values) != len(table) for values in added_columns.values()):
            raise DataError(f"X has {len(table)} rows, so y and sample_weight must have as many.")
        if weights is not None and not weights.any():
            raise DataError("sample_weight must contain at least one non-zero weight.")
        data, column = table.assign(**added_columns), None if weights is None else _WEIGHT_COLUMN
        if self.bayes:
            return {"result_": self.model.sample(data, weights=column, seed=self.seed)}
        return {"result_": self.model.fit(data, weights=column)}

    def _convert_table(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return (
            self._name_columns(X)
            if (named_table := _convert_named_table(X)) is None
            else named_table
        )

    def _name_columns(self, X: Any) -> pd.DataFrame:
        if issparse(X):
            raise DataError("X is sparse, and a dense array is required. Pass X.toarray().")
        array = np.asarray(X)
        if array.ndim != 2:
            raise DataError(f"X has shape {array.shape}. Reshape your data to one row per patient.")
        if (count := array.shape[1]) != getattr(self, "n_features_in_", count):
            raise DataError(
                f"X has {count} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(count)])
        return pd.DataFrame(array, columns=names, copy=False)


def _needs_non_negative_outcome(model: Model) -> bool:
    """Whether y is read as numbers from 0, where a class model would take any labels."""
    support = model.declared_family.support
    return not model.has_ordered_outcome and support != BINARY and support.bounds[0] >= 0


def _convert_named_table(X: Any) -> pd.DataFrame | None:
    """A pandas, Polars, Arrow or structured table as a DataFrame; None if it has no names."""
    if isinstance(X, np.ndarray) and X.dtype.names:
        X = pd.DataFrame(X)
    elif not isinstance(X, pd.DataFrame | np.ndarray):
        X = convert_other_frame(X)
    has_names = isinstance(X, pd.DataFrame) and any(isinstance(name, str) for name in X.columns)
    return X if has_names else None


def _convert_column(values: Any, name: str) -> pd.Series:
    """One value for each row, keeping the order of categories."""
    values = convert_other_series(values)
    if not isinstance(values, pd.Series | pd.DataFrame | pd.Categorical):
        values = np.asarray(values)
    if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
        raise DataError(f"{name} must have one value for each row; got shape {values.shape}.")
    return pd.DataFrame(values).iloc[:, 0]


class Regressor(RegressorMixin, _Wrapper):
    """Predicts the expected outcome of any model.

    Parameters
    ----------
    model
        A cardioprob model. Its options are the parameters ``model__…``.
    bayes, seed
        Sample the posterior, where the default is maximum likelihood.

    Attributes
    ----------
    result_ : Fit or Posterior
        It refers to the training rows, so a pickle holds them. ``result_.save`` does not.

    Examples
    --------
    >>> import cardioprob as cp
    >>> from cardioprob.sklearn import Regressor
    >>> data = cp.datasets.angiography()
    >>> Regressor(cp.TZIDP("y ~ age + sex")).fit(data, data["vessels"]).predict(data).shape
    (626,)
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # the formula ignores most columns of any other X
        return tags

    def predict(self, X: Any) -> np.ndarray:
        """The expected outcomes; NaN for a row with a missing value."""
        table = self._convert_table(X)
        return self.result_.predict(table).to_numpy(copy=True)


class Classifier(ClassifierMixin, _Wrapper):
    """Predicts the classes of a binary, ordinal or truncated count model. See `Regressor`.

    Parameters
    ----------
    model, bayes, seed
        As for `Regressor`.
    classes
        Every label of y, from the lowest class to the highest for an ordinal model. It is needed
        only where scikit-learn recodes y and its order or labels cannot be recovered.

    Attributes
    ----------
    classes_ : ndarray
        The values of y that `fit` saw, sorted. Probabilities are conditional on being one of them.
    """

    def __init__(
        self, model: Model, *, bayes: bool = False, seed: int = 0, classes: Sequence | None = None
    ) -> None:
        super().__init__(model, bayes=bayes, seed=seed)
        self.classes = classes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # the formula ignores most columns of any other X
        if dataclasses.is_dataclass(self.model):
            tags.classifier_tags.multi_class = self.model.declared_family.support != BINARY
        return tags

    def _fit_attributes(
        self, table: pd.DataFrame, y: pd.Series, weights: pd.Series | None
    ) -> dict[str, Any]:
        labels = self._order_labels(self._decode_labels(y))
        attributes = super()._fit_attributes(table, labels, weights)
        spec = attributes["result_"].spec
        if (count := spec.support.value_count) is None:
            raise DataError(
                "Classifier needs an outcome with fixed classes, which a continuous outcome or a "
                "count with no upper limit lacks. Use Regressor, or give a count model `upper`."
            )
        is_present = y.notna().to_numpy()
        classes, rows = np.unique(y[is_present].to_numpy(), return_index=True)
        # A class whose rows were all left out is not in the model, and has probability 0.
        levels = spec.outcome.levels or range(count)
        observed = [plain(label) for label in labels[is_present].iloc[rows]]
        selection = np.array([[level == label for label in observed] for level in levels], float)
        return attributes | {"classes_": classes, "class_selection_": selection}

    def _decode_labels(self, y: pd.Series) -> pd.Series:
        """The user's labels, where scikit-learn has replaced them by 0 … K - 1."""
        is_binary = self.model.declared_family.support == BINARY
        has_default_event = is_binary and self.get_params().get("model__event") is None
        is_encoded, labels = detect_label_encoding()
        if not is_encoded or (has_default_event and self.model.is_invariant_to_event):
            return y
        if labels is None and self.classes is not None:
            labels = np.unique(self.classes)
        if labels is None and has_default_event:
            return y
        if labels is None or y.max() >= len(labels):
            raise DataError(
                f"scikit-learn recoded y to 0 … {y.max()}, which could change this "
                f"{type(self.model).__name__} model. Pass every label of y as "
                "Classifier(model, classes=[…]), in order if the model is ordinal."
            )
        if self.classes is None and self.model.has_ordered_outcome:
            _check_implicit_order(labels)
        return pd.Series(labels[y.to_numpy()]).infer_objects()

    def _order_labels(self, labels: pd.Series) -> pd.Series:
        if self.classes is None:
            return labels
        if len(unknown := labels[labels.notna() & ~labels.isin(self.classes)]):
            raise DataError(f"y has the label {plain(unknown.iloc[0])!r}, which `classes` lacks.")
        if self.model.has_ordered_outcome:
            return pd.Series(pd.Categorical(labels.to_numpy(), self.classes, ordered=True))
        return labels

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities in the order of `classes_`."""
        table = self._convert_table(X)
        probabilities = self.result_.probabilities(table).to_numpy() @ self.class_selection_
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable classes."""
        table = self.predict_proba(X)
        if (is_missing := np.isnan(table[:, 0])).any():
            raise DataError(
                f"Row {is_missing.argmax()} has no class. Either it has a missing value, to impute "
                "first, or it lies inside the margin of a separated fit."
            )
        return self.classes_[table.argmax(axis=1)]


def _check_implicit_order(labels: np.ndarray) -> None:
    """Refuse text labels whose order scikit-learn's recoding has discarded."""
    if {label for label in labels if isinstance(label, str)} - {"I", "II", "III", "IV"}:
        raise DataError(
            f"scikit-learn recoded y in alphabetical order: {', '.join(map(str, labels))}. Pass "
            "the labels from lowest to highest as Classifier(model, classes=[…])."
        )
