"""Leave-one-out cross-validation of a posterior."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Cohort
from cardioprob.design.matrix import iterate_chunks
from cardioprob.design.spec import DesignSpec
from cardioprob.design.transform import ParameterTransform
from cardioprob.display.tables import Printable, Printout
from cardioprob.errors import DataError
from cardioprob.inference import diagnostics
from cardioprob.results import scoring
from cardioprob.results.estimate import Draws

_CHUNK_ROWS = 2048


@dataclass(frozen=True, eq=False, repr=False)
class LeaveOneOut(Printable):
    """Leave-one-out cross-validation by Pareto-smoothed importance sampling.

    `elpd` is the summed log predictive density, `p_loo` the effective number of parameters, and
    `pointwise` has each row's `elpd`, `pareto_k` and `weight`.
    """

    elpd: float
    se: float
    p_loo: float
    pointwise: pd.DataFrame
    notes: list[str]

    def build_printout(self) -> Printout:
        line = f"elpd {self.elpd:.2f} (SE {self.se:.2f}), effective parameters {self.p_loo:.1f}"
        return Printout("Leave-one-out cross-validation", [line], {}, self.notes)


def compute_se_of_sum(values: np.ndarray, weights: np.ndarray) -> float:
    """The standard error of a sum over patients."""
    deviations = values - np.average(values, weights=weights)
    return float(np.sqrt(weights @ deviations**2))


def estimate_loo(
    spec: DesignSpec,
    transform: ParameterTransform,
    draws: Draws,
    cohort: Cohort,
    outcome: np.ndarray,
) -> LeaveOneOut:
    """ArviZ's estimate, computed in chunks of rows."""
    thetas = draws.thetas
    if len(thetas) < diagnostics.MIN_LOO_DRAWS:
        raise DataError(
            f"loo() needs chains × draws >= {diagnostics.MIN_LOO_DRAWS}; got {len(thetas)}. Sample "
            "again with more draws."
        )
    efficiency = diagnostics.compute_efficiency(draws.split_chains(transform.constrain(thetas)))
    chunks = []
    for rows, chunk in iterate_chunks(cohort, _CHUNK_ROWS):
        logs = scoring.compute_log_densities(spec, thetas, chunk, outcome[rows])
        columns = [*diagnostics.compute_loo(logs, efficiency), scoring.compute_log_mean(logs)]
        chunks.append(np.column_stack(columns))
    elpd, pareto_k, apparent = np.concatenate(chunks).T
    weights, threshold = cohort.counts, diagnostics.compute_pareto_threshold(len(thetas))
    notes = []
    if unreliable_count := int(weights @ (pareto_k > threshold)):
        notes.append(
            f"Pareto k is above {threshold:.2g} for {unreliable_count} patients, so the estimate "
            "is unreliable. Take more draws, or use cp.validate."
        )
    return LeaveOneOut(
        float(weights @ elpd),
        compute_se_of_sum(elpd, weights),
        float(weights @ (apparent - elpd)),
        pd.DataFrame({"elpd": elpd, "pareto_k": pareto_k, "weight": weights}, cohort.index),
        notes,
    )
