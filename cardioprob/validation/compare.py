"""Several models on the same patients."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Cohort, Data, read_cohort
from cardioprob.errors import CardioprobError, ConvergenceError, DataError
from cardioprob.estimation.assembly import build_problem
from cardioprob.estimation.solution import Solution
from cardioprob.inference import devices
from cardioprob.models.model import Model, check_model
from cardioprob.options import check_choice, check_integer
from cardioprob.results.loo import compute_se_of_sum


def compare(
    models: Mapping[str, Model],
    data: Data,
    *,
    weights: str | None = None,
    method: str = "likelihood",
    seed: int = 0,
) -> pd.DataFrame:
    """Fit named models on the rows that all of them can use.

    Parameters
    ----------
    method
        ``"likelihood"`` gives `minus2ll`, `df`, `aic`, `bic` and `status`, which is ``"failed"``
        where no maximum was reached. ``"loo"`` samples each posterior and gives `elpd`, its `se`,
        `p_loo`, the `difference` from the best with `difference_se`, and `note`.
    seed
        For the sampler. Maximum likelihood draws nothing, so it is the same for every seed.

    Returns
    -------
    DataFrame
        By name, in the order given. `n` counts patients, and `dropped` the rows left out.

    Examples
    --------
    >>> import cardioprob as cp
    >>> models = {"age": cp.Ordinal("vessels ~ age"), "both": cp.Ordinal("vessels ~ age + sbp")}
    >>> cp.compare(models, cp.datasets.angiography())[["df", "n", "dropped"]].values.tolist()
    [[4.0, 567.0, 59.0], [5.0, 567.0, 59.0]]
    """
    check_choice("method", method, ("likelihood", "loo"))
    check_integer("seed", seed, 0)
    cohort = read_common_cohort(models, data, weights)
    if method == "likelihood":
        table = _tabulate_likelihoods(models, cohort)
    else:
        table = _tabulate_loo(models, cohort, seed)
    table.insert(len(table.columns) - 1, "n", cohort.patient_count)
    return table.assign(dropped=len(cohort.dropped)).rename_axis("model")


def read_common_cohort(models: Mapping[str, Model], data: Data, weights: str | None) -> Cohort:
    """The rows that every model can use, for models whose likelihoods can be compared."""
    if not isinstance(models, Mapping) or not models:
        raise DataError(
            "models must be a non-empty dict by name, such as {'small': a, 'large': b}."
        )
    for model in models.values():
        check_model(model)
    if len(outcomes := {model.parsed.outcome.text for model in models.values()}) > 1:
        raise DataError(
            f"Likelihoods of different outcomes cannot be compared: {sorted(outcomes)}."
        )
    examples = {model.declared_family.support.is_discrete: name for name, model in models.items()}
    if len(examples) > 1:
        raise DataError(
            f"The model {examples[False]!r} has a density and {examples[True]!r} has "
            "probabilities, so their likelihoods cannot be compared."
        )
    variables = [name for model in models.values() for name in model.parsed.variables]
    return read_cohort(data, variables, weights=weights)


def _tabulate_likelihoods(models: Mapping[str, Model], cohort: Cohort) -> pd.DataFrame:
    groups = _group_by_search(models)

    def solve_group(name: str) -> dict[str, Solution | None]:
        try:
            return models[name].solve_nested(build_problem(models[name], cohort), groups[name])
        except ConvergenceError:
            return dict.fromkeys(groups[name])
        except CardioprobError as error:
            raise type(error)(f"In the model {name!r}: {error}") from error

    def rank_cost(name: str) -> tuple[int, int]:
        family = models[name].declared_family
        return family.switch_count, family.predictor_count

    # The longest searches start first, so that the threads finish at about the same time.
    order = sorted((name for name in models if name in groups), key=rank_cost, reverse=True)
    solutions: dict[str, Solution | None] = {}
    for group_solutions in devices.map_threads(solve_group, order):
        solutions |= group_solutions
    rows = [_summarise_solution(solutions[name], cohort.patient_count) for name in models]
    return pd.DataFrame(rows, list(models))


def _group_by_search(models: Mapping[str, Model]) -> dict[str, dict[str, Model]]:
    """The models, grouped under the name of the largest one whose search also solves them."""
    solved_by = {
        name: [other for other in models if other == name or model.shares_search(models[other])]
        for name, model in models.items()
    }
    groups: dict[str, dict[str, Model]] = {}
    for name, model in models.items():
        candidates = [other for other in models if name in solved_by[other]]
        largest = max(candidates, key=lambda other: len(solved_by[other]))
        groups.setdefault(largest, {})[name] = model
    return groups


def _summarise_solution(solution: Solution | None, patient_count: int) -> dict[str, float | str]:
    if solution is None:
        return {**dict.fromkeys(("minus2ll", "df", "aic", "bic"), np.nan), "status": "failed"}
    return {
        "minus2ll": -2 * solution.loglik,
        "df": float(solution.df),
        "aic": solution.aic,
        "bic": solution.compute_bic(patient_count),
        "status": solution.status,
    }


def _tabulate_loo(models: Mapping[str, Model], cohort: Cohort, seed: int) -> pd.DataFrame:
    posteriors = [model.sample(cohort, seed=seed) for model in models.values()]
    loos = [posterior.loo() for posterior in posteriors]
    best, rows = max(loos, key=lambda loo: loo.elpd), []
    for posterior, loo in zip(posteriors, loos, strict=True):
        differences = loo.pointwise["elpd"].to_numpy() - best.pointwise["elpd"].to_numpy()
        rows.append(
            {
                "elpd": loo.elpd,
                "se": loo.se,
                "p_loo": loo.p_loo,
                "difference": loo.elpd - best.elpd,
                "difference_se": compute_se_of_sum(differences, cohort.counts),
                "note": " ".join([*loo.notes, *posterior.sampler_notes]),
            }
        )
    return pd.DataFrame(rows, list(models))
