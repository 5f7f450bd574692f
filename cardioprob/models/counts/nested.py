"""The count models nested in another, solved by its search with no compilation of their own."""

from collections.abc import Mapping
from dataclasses import replace

from cardioprob.errors import ConvergenceError
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.solution import Solution
from cardioprob.likelihoods import Family
from cardioprob.models.counts.limits import build_solution
from cardioprob.models.counts.search import Search


def solve_nested_families(
    problem: Problem, families: Mapping[str, Family]
) -> dict[str, Solution | None]:
    """Each family's likelihood, df and limits, or None where it has no maximum.

    The parameters are those of the problem's model, so these serve a table and not a `Fit`.
    """
    search = Search(problem)
    solutions: dict[str, Solution | None] = {}
    for name, family in families.items():
        is_inflated, is_dispersed = bool(family.linear_params), bool(family.params)
        try:
            result = search.find_maxima(is_inflated=is_inflated, is_dispersion_free=is_dispersed)
            solution = build_solution(problem, result.best, [])
        except ConvergenceError:
            solutions[name] = None
            continue
        limits = {
            parameter: limit
            for parameter, limit in solution.limits.items()
            if (is_inflated or not parameter.startswith("zero."))
            and (is_dispersed or parameter not in problem.spec.family.params)
        }
        coefficient_count = sum(map(len, problem.spec.parts[: family.predictor_count]))
        df = coefficient_count + family.scalar_count
        solutions[name] = replace(solution, df=df, limits=limits)
    return solutions
