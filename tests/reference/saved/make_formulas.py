"""Saves formulas that new models refuse or code differently. Run it with release 80cbea9."""

import json
from pathlib import Path

import cardioprob as cp


def build_models():
    return {
        "self-product": cp.Linear("sbp ~ age + age*age"),
        "subtraction": cp.Logit("left_main ~ age - 60 - offset(log(sbp))"),
        "outcome-arithmetic": cp.Linear("sbp - age ~ vessels"),
        "uncentred-spline": cp.Linear("sbp ~ 0 + cr(age, df=3)"),
        "spline-and-levels": cp.Linear("sbp ~ 0 + sex + cr(age, df=3)", ridge=1.0),
        "spline-and-interaction": cp.Linear("sbp ~ cr(age, df=3) + sex + age:sex", ridge=1.0),
        "backticks": cp.Linear("sbp ~ I(`age` * age) + log(`age`)"),
    }


if __name__ == "__main__":
    data, directory = cp.datasets.angiography(), Path(__file__).parent / "formulas"
    expected = {}
    for name, model in build_models().items():
        fit = model.fit(data)
        fit.save(directory / f"{name}.json")
        expected[name] = {
            "params": fit.params.to_dict(),
            "predictions": fit.predict(data.iloc[:5]).tolist(),
        }
    (directory / "expected.txt").write_text(json.dumps(expected, indent=1) + "\n")
