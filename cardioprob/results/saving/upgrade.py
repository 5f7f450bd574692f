"""Converting the content of formats 1 and 2 to format 3. Format 2 only added keys to format 1."""

from typing import Any, cast

from cardioprob.design.formula import parse_legacy_formula
from cardioprob.results.saving import schema
from cardioprob.results.saving.formula import encode_formula

type Legacy = dict[str, Any]
"""Parsed JSON in format 1 or 2, which had no schema."""

_TRANSFORM_KEYS = {
    "center": "centre",
    "scale": "scale",
    "ddof": "ddof",
    "alpha": "recurrence_centres",
    "norms2": "squared_norms",
    "knots": "knots",
    "lower_bound": "lower_bound",
    "upper_bound": "upper_bound",
    "constraints": "constraints",
    "cyclic": "is_cyclic",
}
_LEARNED_KEYS = {
    "auc": "predictor_aucs",
    "weights": "term_weights",
    "merged": "merged_zero_columns",
}
_STATISTICS_KEYS = {
    "rss": "residual_sum_of_squares",
    "tss": "total_sum_of_squares",
    "residual_sd": "residual_sd",
    "ridge": "ridge_penalty",
    "chi2": "likelihood_ratio",
}
_SATTERTHWAITE_KEYS = {
    "whitening": "whitening",
    "lost": "lost_information",
    "directions": "parameter_contrasts",
    "parameter_dof": "parameter_dof",
    "quadratic": "quadratic_form",
    "quartic": "quartic_form",
}
_TABLE_KEYS = {"name": "index_name", "index": "index", "columns": "columns", "data": "values"}
_COUNT_MODELS = ("Count", "ZIDP", "TZIDP")


def upgrade_content(content: Legacy) -> schema.Content:
    """The same result in format 3. `content` is not modified."""
    options = dict(content["model"]["options"])
    text = options.pop("formula")
    tables = {name: _rename_keys(table, _TABLE_KEYS) for name, table in content["tables"].items()}
    return {
        "model": {"type": content["model"]["type"], "options": options},
        "formula": encode_formula(text, parse_legacy_formula(text)),
        "design": _upgrade_design(content),
        "outcome": _upgrade_outcome(content["outcome"]),
        "training": _upgrade_training(content["training"]),
        "tables": cast(schema.TablesRecord, tables),
        "estimate": (
            {"posterior": _upgrade_posterior(content["sample"])}
            if "sample" in content
            else {"fit": _upgrade_fit(content)}
        ),
    }


def _rename_keys(record: Legacy, keys: dict[str, str]) -> Legacy:
    """The entries that `keys` lists, under their new keys."""
    return {new: record[old] for old, new in keys.items() if old in record}


def _upgrade_design(content: Legacy) -> schema.DesignRecord:
    design, layout = content["design"], content["layout"]
    columns = zip(design["columns"], layout["centre"], layout["scale"], strict=True)
    learned = _rename_keys(layout["learned"], _LEARNED_KEYS)
    if content["model"]["type"] in _COUNT_MODELS:
        learned.setdefault("merged_zero_columns", [])
    return {
        "categorical_inputs": [
            {"name": name, "levels": levels} for name, levels in design["levels"].items()
        ],
        "factor_codings": [
            {"is_categorical": is_categorical, "labels": labels}
            for is_categorical, labels in design["shapes"]
        ],
        "transforms": [_upgrade_transform(call, state) for call, state in design["state"].items()],
        "ranges": [
            {"name": name, "minimum": minimum, "maximum": maximum}
            for name, (minimum, maximum) in design["ranges"].items()
        ],
        "columns": [
            {"name": name, "centre": centre, "scale": scale} for name, centre, scale in columns
        ],
        "learned": cast(schema.LearnedRecord, learned),
    }


def _upgrade_transform(call: str, state: Legacy) -> schema.TransformRecord:
    record = {"call": call, "spans_operand": "spans_operand" in state}
    return cast(schema.TransformRecord, record | _rename_keys(state, _TRANSFORM_KEYS))


def _upgrade_outcome(outcome: Legacy) -> schema.OutcomeRecord:
    return {
        "levels": outcome["levels"],
        "level_values": outcome.get("values", []),
        "has_event": outcome["kind"] == "binary",
        "largest_code": outcome["largest"],
        "centre": outcome["centre"],
        "scale": outcome["scale"],
    }


def _upgrade_training(training: Legacy) -> schema.TrainingRecord:
    return {
        "patient_count": training["n"],
        "event_count": training["events"],
        "dropped_row_count": training["dropped"],
        "missing_counts": [
            {"column": name, "count": count} for name, count in training["missing"].items()
        ],
        "stated_missing": [
            {"column": name, "markers": markers}
            for name, markers in training.get("stated_missing", {}).items()
        ],
        "weights_column": training.get("weights_column"),
        "restores_decimals": training.get("restores_decimals", False),
        "labels": [
            {
                "column": name,
                "variable_label": labels["variable"],
                "value_labels": [{"code": code, "label": text} for code, text in labels["values"]],
            }
            for name, labels in training.get("labels", {}).items()
        ],
        "numeric_inputs": [
            {
                "name": name,
                "minimum": minimum,
                "maximum": maximum,
                "mean": mean,
                "sd": sd,
                "is_binary": is_binary,
            }
            for name, (minimum, maximum, mean, sd, is_binary) in training["variables"].items()
        ],
        "notes": training["notes"],
    }


def _upgrade_fit(content: Legacy) -> schema.FitRecord:
    solution, replicates = content["solution"], content.get("replicates")
    statistics = _rename_keys(solution["facts"], _STATISTICS_KEYS)
    if content["model"]["type"] == "Logit":
        statistics["is_firth"] = bool(content["model"]["options"]["firth"])
    return {
        "theta": solution["theta"],
        "covariance_factor": solution["spread"],
        "flat_directions": solution["flat"],
        "free_directions": solution["frame"],
        "log_likelihood": solution["loglik"],
        "parameter_count": solution["df"],
        "residual_dof": solution["dof"],
        "parameterisation": solution["variant"],
        "limits": [
            {"parameter": name, "value": value} for name, value in solution["limits"].items()
        ],
        "divergence": solution.get("divergence"),
        "robust_errors": _upgrade_robust_errors(solution["facts"]),
        "statistics": cast(schema.StatisticsRecord, statistics),
        "bootstrap": _upgrade_bootstrap(replicates) if replicates else None,
        "notes": solution["notes"],
    }


def _upgrade_robust_errors(facts: Legacy) -> schema.RobustErrorsRecord | None:
    if "errors" not in facts:
        return None
    satterthwaite = _rename_keys(facts.get("satterthwaite", {}), _SATTERTHWAITE_KEYS)
    return {
        "description": facts["errors"],
        "withheld_parameters": facts.get("withheld", []),
        "satterthwaite": cast(schema.SatterthwaiteRecord, satterthwaite) or None,
    }


def _upgrade_bootstrap(replicates: Legacy) -> schema.BootstrapRecord:
    return {
        "thetas": replicates["thetas"],
        "params": replicates["params"],
        "failure_count": replicates["failed"],
    }


def _upgrade_posterior(sample: Legacy) -> schema.PosteriorRecord:
    return {
        "thetas": sample["thetas"],
        "sampler_statistics": sample["statistics"],
        "log_prior": sample["log_prior"],
        "default_prior_moments": sample.get("default_moments"),
        "seed": sample["seed"],
        "notes": sample["notes"],
    }
