"""The commands. Heavy modules are imported lazily, so that --help loads neither JAX nor pandas."""

__lazy_modules__ = [
    "cardioprob.data.columns",
    "cardioprob.data.files.atomic",
    "cardioprob.data.syntax_inputs",
    "cardioprob.data.table",
    "cardioprob.design.formula",
    "cardioprob.studies.demo",
]

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

import cardioprob as cp
from cardioprob.cli.arguments import (
    STRICT,
    FileOptions,
    ModelOptions,
    check_options_apply,
    parse_choice,
)
from cardioprob.cli.output import format_json, print_notes, print_result, write_rows
from cardioprob.data.columns import Code
from cardioprob.data.files.atomic import REPORT, SAVED_RESULT, check_target
from cardioprob.data.syntax_inputs import COLUMNS
from cardioprob.data.table import Table
from cardioprob.design.formula import parse_formula
from cardioprob.studies.demo import fit_demo_models, run_demo_studies
from cardioprob.version import __version__

_STUDY_OPTIONS = {
    "vessel_counts": ("upper", "weights"),
    "risk_stratification": ("event", "weights"),
    "ipa": ("holdout",),
}

app = App(
    name="cardioprob",
    help="Cardiology regression models, by maximum likelihood and by NUTS.",
    version=__version__,
    default_parameter=Parameter(negative=()),
)


def _load_patients(
    file_options: FileOptions | None, file: Path, names: Sequence[str], keep: list[str] | None
) -> "Table":
    """Read the file once, for both the input columns and those in `keep`."""
    table = (file_options or FileOptions()).load_table(file, [*names, *map(Code, keep or ())])
    table.require_columns(keep or ())
    return table


@app.command(name="demo")
def run_demo(*, report: Path | None = None, seed: Annotated[int, STRICT] = 0) -> None:
    """Fit each paper's model to bundled real patients, by maximum likelihood and by NUTS.

    Parameters
    ----------
    report
        Write the three studies as HTML pages to this directory, instead of printing.
    seed
        The random seed.
    """
    if report is None:
        for printout in fit_demo_models(seed):
            print_result(printout)
            print("\n")
        return
    try:
        report.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise cp.DataError(
            f"Cannot create the --report directory {report}: {error.strerror}."
        ) from error
    for name, study_result in run_demo_studies(seed):
        study_result.to_html(report / f"{name}.html")
        print(report / f"{name}.html")


@app.command(name="fit")
def fit_model(
    file: Path,
    formula: str,
    *,
    model: str,
    bayes: bool = False,
    save: Path | None = None,
    json: bool = False,
    weights: str | None = None,
    robust: bool = False,
    cluster: str | None = None,
    draws: Annotated[int | None, STRICT] = None,
    seed: Annotated[int | None, STRICT] = None,
    model_options: ModelOptions | None = None,
    file_options: FileOptions | None = None,
) -> None:
    """Fit a model to the patients in a file.

    Parameters
    ----------
    file
        CSV, Excel, Parquet, SPSS, Stata or SAS.
    formula
        Such as "death ~ age + sex".
    model
        linear, ipa, logit, fuzzy, poisson, negbin, double_poisson, count, zidp, tzidp or ordinal.
    bayes
        Sample the posterior.
    save
        Write the result to this file, for predict.
    json
        Print JSON.
    weights
        A column that counts the patients of each row.
    robust
        Use sandwich errors.
    cluster
        A column of groups, for clustered errors.
    draws
        Draws in each of four chains, with --bayes; 1000 by default.
    seed
        The sampler's seed, with --bayes; 0 by default.
    """
    if save:
        check_target(save, SAVED_RESULT)
    if bayes and (robust or cluster):
        raise cp.DataError("--robust and --cluster do not apply with --bayes.")
    sampler_options: dict[str, Any] = {
        name: value for name, value in (("draws", draws), ("seed", seed)) if value is not None
    }
    if sampler_options and not bayes:
        raise cp.DataError(f"--{next(iter(sampler_options))} applies only with --bayes.")
    estimator = (model_options or ModelOptions()).build_model(model, formula)
    columns = list(estimator.parsed.variables)
    if weights:
        columns.append(weights)
    if cluster:
        columns.append(Code(cluster))
    data = (file_options or FileOptions()).load_table(file, columns)
    result: cp.Fit | cp.Posterior
    if bayes:
        result = estimator.sample(data, weights=weights, **sampler_options)
    else:
        result = estimator.fit(data, weights=weights, robust=robust, cluster=cluster)
    # Standard errors that need resampling are computed on demand, so request them before printing.
    result.summary()
    if json or result.needs_bootstrap:
        result.effects()
    print_result(result.build_printout(), format_json(result) if json else None)
    if save:
        result.save(save)


@app.command(name="predict")
def predict_rows(
    model: Path,
    file: Path,
    *,
    interval: float | None = None,
    probabilities: bool = False,
    keep: list[str] | None = None,
    file_options: FileOptions | None = None,
) -> None:
    """Predict for the patients in a file, as CSV with one row for each of its rows.

    Parameters
    ----------
    model
        A file written by fit --save.
    file
        The patients.
    interval
        Add limits at this level, such as 0.95.
    probabilities
        Add the probability of each value of the outcome.
    keep
        A column to copy to the output, such as an identifier. It may be repeated.
    """
    result = cp.load(model)
    table = _load_patients(file_options, file, result.list_columns(), keep)
    print_notes(result.read(table).notes)
    predictions = result.predict(table, interval)
    predictions = predictions.to_frame() if interval is None else predictions
    if missing_count := int(predictions["estimate"].isna().sum()):
        print_notes([f"Rows with a missing value have no prediction: {missing_count:,}."])
    if probabilities:
        predictions = predictions.join(
            result.probabilities(table).rename(columns=lambda value: f"P({value})")
        )
    if (is_extrapolated := result.outside_range(table).any(axis=1)).any():
        predictions["extrapolated"] = is_extrapolated
    write_rows(predictions, table, keep)


@app.command(name="study")
def run_study(
    name: str,
    file: Path,
    formula: str,
    *,
    report: Path | None = None,
    event: str | None = None,
    upper: Annotated[int | None, STRICT] = None,
    holdout: float | str | None = None,
    weights: str | None = None,
    seed: Annotated[int, STRICT] = 0,
    file_options: FileOptions | None = None,
) -> None:
    """Run one paper's whole analysis.

    Parameters
    ----------
    name
        vessel_counts, risk_stratification or ipa.
    file
        The patients.
    formula
        As for the tzidp, fuzzy or ipa model.
    report
        Write the tables and figures to this HTML page.
    event
        The value that marks the event (risk_stratification).
    upper
        The largest possible count (vessel_counts); 3 by default.
    holdout
        The fraction to hold out, or a 0/1 column that marks it (ipa); 0.2 by default.
    weights
        A column that counts the patients of each row (not for ipa).
    seed
        The random seed.
    """
    name = parse_choice("study", name, _STUDY_OPTIONS)
    study_options = {"event": event, "upper": upper, "holdout": holdout, "weights": weights}
    study_options = {key: value for key, value in study_options.items() if value is not None}
    check_options_apply(study_options, _STUDY_OPTIONS[name], f"the {name} study")
    if report:
        check_target(report, REPORT)
    columns = list(parse_formula(formula).variables)
    columns += [column for column in (weights, holdout) if isinstance(column, str)]
    table = (file_options or FileOptions()).load_table(file, columns)
    study_result = getattr(cp.studies, name)(formula, table, seed=seed, **study_options)
    print_result(study_result.build_printout())
    if report:
        study_result.to_html(report)


@app.command(name="syntax")
def score_syntax(
    file: Path,
    *,
    extrapolate: bool = False,
    keep: list[str] | None = None,
    file_options: FileOptions | None = None,
) -> None:
    """Score the patients in a file by the published SYNTAX formula, as CSV.

    Parameters
    ----------
    file
        With age; map, or sbp and dbp; bsa, or height_cm and weight_kg; glucose_mg_dl or
        glucose_mmol_l; ldl_mg_dl or ldl_mmol_l; troponin_ng_ml or troponin_ng_l; and crp_mg_dl or
        crp_mg_l.
    extrapolate
        Score patients outside the paper's ranges too.
    keep
        A column to copy to the output, such as an identifier. It may be repeated.
    """
    table = _load_patients(file_options, file, COLUMNS, keep)
    print_notes(table.notes)
    scores = cp.syntax_score(table, extrapolate, contributions=True)
    if missing_count := int(scores["score"].isna().sum()):
        print_notes([f"Patients with no score: {missing_count:,}. The note column says why."])
    write_rows(scores, table, keep)
