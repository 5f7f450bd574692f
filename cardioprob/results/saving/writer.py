"""Writing a result in the current format."""

import os
from typing import Protocol

import pandas as pd

from cardioprob.design.formula import parse_formula
from cardioprob.design.spec import DesignSpec
from cardioprob.errors import DataError
from cardioprob.estimation.estimator import Estimator
from cardioprob.results.saving.container import write_file
from cardioprob.results.saving.design import encode_design, encode_outcome
from cardioprob.results.saving.family import encode_family
from cardioprob.results.saving.formula import encode_formula
from cardioprob.results.saving.model_formats import MODEL_FORMATS, ModelFormat
from cardioprob.results.saving.schema import Content, EstimateRecord, ModelRecord
from cardioprob.results.saving.schema_check import SchemaError, check_content
from cardioprob.results.saving.training import encode_tables, encode_training
from cardioprob.results.training import Training


class Savable(Protocol):
    """A fit or a posterior, as `cardioprob.results.result.Result` documents these members."""

    @property
    def model(self) -> Estimator: ...

    @property
    def spec(self) -> DesignSpec: ...

    @property
    def training(self) -> Training: ...

    def compute_saved_tables(self) -> dict[str, pd.DataFrame]: ...

    def _encode_estimate(self, model_format: ModelFormat) -> EstimateRecord: ...


def save_result(result: Savable, path: str | os.PathLike[str]) -> None:
    """Write a file that `cp.load` opens, or raise `DataError` and write nothing."""
    model, spec = result.model, result.spec
    model_record = _encode_model(model, spec)
    model_format = MODEL_FORMATS[model_record["type"]]
    tables = result.compute_saved_tables()  # this may run a bootstrap, which is then saved too
    content: Content = {
        "model": model_record,
        "formula": encode_formula(model.formula, parse_formula(model.formula)),
        "design": encode_design(spec, model_format),
        "outcome": encode_outcome(spec.outcome),
        "training": encode_training(result.training),
        "tables": encode_tables(tables),
        "estimate": result._encode_estimate(model_format),
    }
    try:
        check_content(content)
    except SchemaError as error:
        raise DataError(f"Cannot save this result: {error}.") from error
    write_file(path, content)


def _encode_model(model: Estimator, spec: DesignSpec) -> ModelRecord:
    class_name, is_builtin, options = model.describe_constructor()
    if not is_builtin or class_name not in MODEL_FORMATS:
        raise DataError(
            f"Cannot save a result of your own model class {class_name}, because a file holds no "
            "code. Use the cardioprob model that it extends, or cp.Regression with a cp.Family."
        )
    record: ModelRecord = {"type": class_name, "options": options}
    if MODEL_FORMATS[class_name].has_user_family:
        del options["family"]
        record["family"] = encode_family(spec.family)
    return record
