"""Freezes what release 80cbea9 reports for each format-1 file. Run it with that release.

It first saves, in `format-1-extra`, the kinds of result that `format-1` lacks.
"""

import json
from pathlib import Path

import cardioprob as cp

ROOT = Path(__file__).parent


def save_extra_results(data):
    results = {
        "robust": cp.Logit("left_main ~ age + sex").fit(data, robust=True),
        "clustered": cp.Linear("sbp ~ vessels + sex").fit(data, cluster="age"),
        "separated": cp.Logit("left_main ~ age + I(vessels < 2)").fit(data),
        "transforms": cp.Linear(
            "sbp ~ cc(age, df=3) + poly(vessels, 2, raw=True) + center(max_heart_rate)"
        ).fit(data),
    }
    (ROOT / "format-1-extra").mkdir()
    for name, result in results.items():
        result.save(ROOT / "format-1-extra" / f"{name}.json")


def collect_outputs(result, patients):
    tables = {
        "predict": result.predict(patients, 0.95),
        "se": result.se.to_frame(),
        "summary": result.summary(),
        "effects": result.effects(),
        "effects_in_patients": result.effects(patients),
    }
    return {name: table.to_dict("split") for name, table in tables.items()} | {
        "notes": result.notes
    }


if __name__ == "__main__":
    data = cp.datasets.angiography()
    save_extra_results(data)
    patients = data.dropna(subset=["sbp", "max_heart_rate"]).iloc[::100]
    outputs = {
        f"{directory}/{path.name}": collect_outputs(cp.load(path), patients)
        for directory in ("format-1", "format-1-extra", "formulas")
        for path in sorted((ROOT / directory).glob("*.json"))
    }
    (ROOT / "release-outputs.txt").write_text(json.dumps(outputs) + "\n")
