"""What the studies find on the public cohorts that are closest to the papers'."""

import cardioprob as cp
from benchmarks.harness import public_data
from cardioprob.display.tables import format_notes, format_table_text

CASES = [
    (
        "music",
        cp.studies.risk_stratification,
        "cardiac_death ~ low(lvef) + high(vpc_per_hour, 10) + low(sdnn)",
        "performance",
    ),
    ("mpip", cp.studies.risk_stratification, "status ~ low(ef, 40) + high(ved, 10)", "performance"),
    (
        "z_alizadeh",
        cp.studies.ipa,
        "n_vessels ~ age + bp + bmi + fbs + ldl + esr + ef_tte",
        "baselines",
    ),
]


def run(seed: int = 0) -> None:
    for name, analysis, formula, table in CASES:
        if (data := public_data(name)) is not None:
            study = analysis(formula, data, seed=seed)
            print(
                name,
                *study.header_lines,
                format_table_text(study.tables[table].iloc[:, :5]),
                format_notes(study.notes),
                "",
                sep="\n",
            )
