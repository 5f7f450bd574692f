"""Cardiology regression models in JAX, by maximum likelihood and by NUTS.

Public names are imported on first use, so importing the package loads nothing heavy and changes no
setting.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cardioprob.errors import (
    CardioprobError,
    ConvergenceError,
    DataError,
    ExtrapolationWarning,
    FormulaError,
)
from cardioprob.inference import forking as _forking  # records a fork after JAX has started
from cardioprob.version import __version__

if TYPE_CHECKING:
    from cardioprob import distributions, likelihoods, studies
    from cardioprob.data import datasets
    from cardioprob.data.files import read_table
    from cardioprob.display.figures.risk import plot_roc
    from cardioprob.inference.devices import sharded
    from cardioprob.likelihoods import Family
    from cardioprob.metrics.roc import compare_auc, roc
    from cardioprob.models.counts.model import TZIDP, ZIDP, Count
    from cardioprob.models.fuzzy.model import Fuzzy
    from cardioprob.models.ipa.model import IPA
    from cardioprob.models.ipa.syntax import syntax_formula, syntax_score
    from cardioprob.models.linear.model import Linear
    from cardioprob.models.logit.model import Logit
    from cardioprob.models.ordinal.model import Ordinal
    from cardioprob.models.regression import Regression
    from cardioprob.models.serialization import load
    from cardioprob.results.fit import Fit
    from cardioprob.results.posterior import Posterior
    from cardioprob.validation.compare import compare
    from cardioprob.validation.likelihood_ratio import lr_test
    from cardioprob.validation.mle_vs_bayes import mle_vs_bayes
    from cardioprob.validation.validate import validate


_MODULES = {
    "datasets": "data.datasets",
    "distributions": "distributions",
    "likelihoods": "likelihoods",
    "studies": "studies",
}
_NAMES = {
    "Count": "models.counts.model",
    "Family": "likelihoods",
    "Fit": "results.fit",
    "Fuzzy": "models.fuzzy.model",
    "IPA": "models.ipa.model",
    "Linear": "models.linear.model",
    "Logit": "models.logit.model",
    "Ordinal": "models.ordinal.model",
    "Posterior": "results.posterior",
    "Regression": "models.regression",
    "TZIDP": "models.counts.model",
    "ZIDP": "models.counts.model",
    "compare": "validation.compare",
    "compare_auc": "metrics.roc",
    "load": "models.serialization",
    "lr_test": "validation.likelihood_ratio",
    "mle_vs_bayes": "validation.mle_vs_bayes",
    "plot_roc": "display.figures.risk",
    "read_table": "data.files",
    "roc": "metrics.roc",
    "sharded": "inference.devices",
    "syntax_formula": "models.ipa.syntax",
    "syntax_score": "models.ipa.syntax",
    "validate": "validation.validate",
}
__all__ = [
    "CardioprobError",
    "ConvergenceError",
    "DataError",
    "ExtrapolationWarning",
    "FormulaError",
]
__all__ += [*_MODULES, *_NAMES]


def __getattr__(name: str) -> object:
    if name not in _MODULES and name not in _NAMES:
        raise AttributeError(f"module 'cardioprob' has no attribute {name!r}")
    module = import_module(f"cardioprob.{_MODULES.get(name) or _NAMES[name]}")
    globals()[name] = module if name in _MODULES else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
