"""Bootstrap validation of a logit, warm."""

import cardioprob as cp
from benchmarks.harness import CaseFilter, ours, public_data, race
from benchmarks.peers.r import r_timing


def _case(name: str, formula: str, data, resamples: int, target: float) -> None:
    model = cp.Logit(formula)
    data = data[model.parsed.variables]
    own = ours(lambda: cp.validate(model, data, resamples=resamples).loc["auc", "corrected"])
    peer = r_timing(f"validate_{resamples}", formula, data)
    race(f"{resamples:,} resamples, {name}", own, {"rms": peer}, target, 0.005)


def run(cases: CaseFilter) -> None:
    formula = "death ~ age + sex + ejection_fraction + sodium + anaemia + diabetes"
    if cases.matches("299 patients"):
        _case("299 patients", formula, cp.datasets.heart_failure(), 1000, 15)
    if cases.matches("gusto") and (gusto := public_data("gusto")) is not None:
        _case("gusto", "day30 ~ age + sex + sho + hig + dia + hyp + hrt + ttr", gusto, 200, 5)
