"""Loading a saved result, which runs no code from the file. `results.saving` has the format."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from cardioprob.errors import CardioprobError, DataError
from cardioprob.estimation.solution import Solution
from cardioprob.inference.family_checks import freeze_family
from cardioprob.likelihoods import Family
from cardioprob.models.counts.model import TZIDP, ZIDP, Count
from cardioprob.models.fuzzy.model import Fuzzy
from cardioprob.models.ipa.model import IPA
from cardioprob.models.linear.least_squares import LeastSquaresSolution
from cardioprob.models.linear.model import Linear
from cardioprob.models.logit.model import Logit
from cardioprob.models.logit.solution import LogitSolution
from cardioprob.models.model import Model
from cardioprob.models.ordinal.model import Ordinal
from cardioprob.models.regression import Regression
from cardioprob.results.fit import Fit
from cardioprob.results.posterior import Posterior
from cardioprob.results.saving.container import read_file
from cardioprob.results.saving.design import decode_spec
from cardioprob.results.saving.family import describe_family_mismatch
from cardioprob.results.saving.fit import decode_replicates, decode_solution
from cardioprob.results.saving.formula import decode_formula
from cardioprob.results.saving.model_formats import MODEL_FORMATS
from cardioprob.results.saving.posterior import decode_sample
from cardioprob.results.saving.schema import VERSION, Content, ModelRecord
from cardioprob.results.saving.schema_check import check_content
from cardioprob.results.saving.training import decode_training
from cardioprob.results.saving.upgrade import upgrade_content

# The classes behind each key of `MODEL_FORMATS`.
_CLASSES: dict[str, tuple[type[Model], type[Solution]]] = {
    "Linear": (Linear, LeastSquaresSolution),
    "IPA": (IPA, LeastSquaresSolution),
    "Logit": (Logit, LogitSolution),
    "Fuzzy": (Fuzzy, Solution),
    "Count": (Count, Solution),
    "ZIDP": (ZIDP, Solution),
    "TZIDP": (TZIDP, Solution),
    "Ordinal": (Ordinal, Solution),
    "Regression": (Regression, Solution),
}
_CONTENT_ERRORS = (
    CardioprobError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)


def load(path: str | os.PathLike[str], *, family: Family | None = None) -> Fit | Posterior:
    """Read a fit or a posterior that `save` wrote, in this release or an earlier one.

    Parameters
    ----------
    path
        The file.
    family
        For a result of `Regression`, the family that it was fitted with, since a file holds no
        code.

    Raises
    ------
    DataError
        If the file is damaged, is no saved result or has a newer format; or if `family` is
        missing, is not needed or differs from the saved one.

    Examples
    --------
    >>> import tempfile
    >>> import cardioprob as cp
    >>> fit = cp.Logit("death ~ age").fit(cp.datasets.heart_failure())
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     fit.save(f"{directory}/death.json")
    ...     cp.load(f"{directory}/death.json").params.equals(fit.params)
    True
    """
    version, parsed = read_file(path)
    with _report_damage(path):
        content = check_content(parsed if version == VERSION else upgrade_content(parsed))
    _check_family(path, content["model"], family)
    with _report_damage(path), np.errstate(all="ignore"):
        result = _build_result(content, family)
        # The printout and the equation read every part, so invalid content raises here.
        result.build_printout().to_text()
        result.equation()
    return result


@contextmanager
def _report_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except _CONTENT_ERRORS as error:
        raise DataError(f"{path} is damaged: {type(error).__name__}: {str(error)[:200]}") from error


def _check_family(path: str | os.PathLike[str], record: ModelRecord, family: Family | None) -> None:
    if (saved := record.get("family")) is None:
        if family is not None:
            raise DataError(
                f"{path} holds a result of cp.{record['type']}, which has its own family. "
                "family= is only for a result of cp.Regression."
            )
        return
    name = saved["class_name"]
    if family is None:
        raise DataError(
            f"{path} was fitted with the family {name}, and a file holds no code. Pass that "
            f"family, as in cp.load(path, family={name}())."
        )
    if mismatch := describe_family_mismatch(freeze_family(family), saved):
        raise DataError(
            f"family={type(family).__name__}(…) differs from the {name} that {path} was fitted "
            f"with: {mismatch}."
        )


def _build_result(content: Content, family: Family | None) -> Fit | Posterior:
    type_name = content["model"]["type"]
    (model_type, solution_type), model_format = _CLASSES[type_name], MODEL_FORMATS[type_name]
    options = content["model"]["options"]
    if model_format.has_user_family:
        options = options | {"family": family}
    model = model_type(decode_formula(content["formula"]), **options)
    spec = decode_spec(model, model_format, content["design"], content["outcome"])
    training = decode_training(content["training"], content["tables"])
    if posterior := content["estimate"].get("posterior"):
        return model.posterior_type(model, spec, training, decode_sample(posterior, spec.size))
    fit = content["estimate"]["fit"]
    solution = decode_solution(fit, solution_type, model_format, spec.size)
    replicates = decode_replicates(fit["bootstrap"], spec.size) if fit["bootstrap"] else None
    return model.fit_type(model, solution.apply_limit(spec), training, solution, replicates)
