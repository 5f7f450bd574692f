"""Saves a result with a file's labels and declared missing values. The file must never change."""

import tempfile
from pathlib import Path

import pandas as pd
import pyreadstat

import cardioprob as cp

if __name__ == "__main__":
    # Simulated: 30 of 50 smokers die, and 10 of 50 others.
    cells = pd.DataFrame({"status": [0, 1, 0, 1, 1], "smoker": [1, 1, 2, 2, 9]})
    labels = {"status": {0: "dead", 1: "alive"}, "smoker": {1: "yes", 2: "no", 9: "unknown"}}
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "patients.sav")
        patients = cells.loc[cells.index.repeat([30, 20, 10, 40, 5])]
        pyreadstat.write_sav(patients, path, variable_value_labels=labels)
        fit = cp.Logit("status ~ smoker").fit(path, missing=["unknown"])
    fit.save(Path(__file__).parent / "labelled-2.json")
