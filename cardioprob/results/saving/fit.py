"""The record of a maximum-likelihood solution and its bootstrap."""

from typing import Literal, cast

import numpy as np

from cardioprob.estimation.resampling import BootstrapReplicates
from cardioprob.estimation.satterthwaite import Satterthwaite
from cardioprob.estimation.solution import RobustErrors, Solution
from cardioprob.inference.divergence import Divergence, NonlinearDivergence
from cardioprob.results.saving.model_formats import ModelFormat
from cardioprob.results.saving.schema import (
    BootstrapRecord,
    DivergenceRecord,
    FitRecord,
    RobustErrorsRecord,
    SatterthwaiteRecord,
    StatisticsRecord,
)
from cardioprob.results.saving.schema_check import decode_array

_DIVERGENCE_TYPES: dict[Literal["linear", "nonlinear"], type[Divergence]] = {
    "linear": Divergence,
    "nonlinear": NonlinearDivergence,
}
_DIVERGENCE_KINDS = {divergence_type: kind for kind, divergence_type in _DIVERGENCE_TYPES.items()}


def encode_fit(
    solution: Solution, replicates: BootstrapReplicates | None, model_format: ModelFormat
) -> FitRecord:
    """The record of a solution, with the replicates if a bootstrap has been run."""
    statistics = {key: getattr(solution, name) for key, name in model_format.statistics.items()}
    return {
        "theta": solution.theta.tolist(),
        "covariance_factor": solution.covariance_factor.tolist(),
        "flat_directions": solution.flat_directions.tolist(),
        "free_directions": solution.free_directions.tolist(),
        "log_likelihood": float(solution.loglik),
        "parameter_count": float(solution.df),
        "residual_dof": float(solution.dof),
        "parameterisation": solution.variant,
        "limits": [
            {"parameter": name, "value": float(value)} for name, value in solution.limits.items()
        ],
        "divergence": _encode_divergence(solution.divergence) if solution.divergence else None,
        "robust_errors": _encode_robust_errors(solution.robust) if solution.robust else None,
        "statistics": cast(StatisticsRecord, statistics),
        "bootstrap": _encode_replicates(replicates) if replicates else None,
        "notes": list(solution.notes),
    }


def decode_solution(
    record: FitRecord, solution_type: type[Solution], model_format: ModelFormat, size: int
) -> Solution:
    """A solution whose theta has length `size`."""
    statistics = cast(dict, record["statistics"])
    divergence, robust_errors = record["divergence"], record["robust_errors"]
    return solution_type(
        theta=decode_array(record["theta"], size),
        covariance_factor=decode_array(record["covariance_factor"], size, None),
        flat_directions=decode_array(record["flat_directions"], size, None),
        free_directions=decode_array(record["free_directions"], size, None),
        loglik=float(record["log_likelihood"]),
        df=float(record["parameter_count"]),
        dof=float(record["residual_dof"]),
        variant=record["parameterisation"],
        limits={limit["parameter"]: limit["value"] for limit in record["limits"]},
        notes=tuple(record["notes"]),
        divergence=_decode_divergence(divergence, size) if divergence else None,
        robust=_decode_robust_errors(robust_errors) if robust_errors else None,
        **{name: statistics[key] for key, name in model_format.statistics.items()},
    )


def decode_replicates(record: BootstrapRecord, size: int) -> BootstrapReplicates:
    """Replicates whose thetas have length `size`."""
    thetas = decode_array(record["thetas"], None, size)
    params = decode_array(record["params"], len(thetas), None)
    return BootstrapReplicates(thetas, params, record["failure_count"])


def _encode_replicates(replicates: BootstrapReplicates) -> BootstrapRecord:
    thetas, params, failure_count = replicates
    return {
        "thetas": thetas.tolist(),
        "params": params.tolist(),
        "failure_count": int(failure_count),
    }


def _encode_divergence(divergence: Divergence) -> DivergenceRecord:
    return {
        "kind": _DIVERGENCE_KINDS[type(divergence)],
        "direction": divergence.direction.tolist(),
        "span": divergence.span.tolist(),
    }


def _decode_divergence(record: DivergenceRecord, size: int) -> Divergence:
    return _DIVERGENCE_TYPES[record["kind"]](
        decode_array(record["direction"], size), decode_array(record["span"], size, None)
    )


def _encode_robust_errors(errors: RobustErrors) -> RobustErrorsRecord:
    satterthwaite = errors.satterthwaite
    return {
        "description": errors.description,
        "withheld_parameters": list(errors.withheld),
        "satterthwaite": _encode_satterthwaite(satterthwaite) if satterthwaite else None,
    }


def _decode_robust_errors(record: RobustErrorsRecord) -> RobustErrors:
    satterthwaite = record["satterthwaite"]
    return RobustErrors(
        record["description"],
        tuple(record["withheld_parameters"]),
        _decode_satterthwaite(satterthwaite) if satterthwaite else None,
    )


def _encode_satterthwaite(satterthwaite: Satterthwaite) -> SatterthwaiteRecord:
    return {
        "whitening": satterthwaite.whitening.tolist(),
        "lost_information": satterthwaite.lost.tolist(),
        "parameter_contrasts": satterthwaite.directions.tolist(),
        "parameter_dof": satterthwaite.parameter_dof.tolist(),
        "quadratic_form": satterthwaite.quadratic.tolist(),
        "quartic_form": satterthwaite.quartic.tolist(),
    }


def _decode_satterthwaite(record: SatterthwaiteRecord) -> Satterthwaite:
    return Satterthwaite(
        whitening=np.array(record["whitening"], float),
        lost=np.array(record["lost_information"], float),
        directions=np.array(record["parameter_contrasts"], float),
        parameter_dof=np.array(record["parameter_dof"], float),
        quadratic=np.array(record["quadratic_form"], float),
        quartic=np.array(record["quartic_form"], float),
    )
