"""Draws the README's picture from the bundled patients."""

from pathlib import Path

import matplotlib.image
import numpy as np

import cardioprob as cp

cad, hf = cp.datasets.angiography(), cp.datasets.heart_failure()
vessels = cp.TZIDP("vessels ~ age + sex + chest_pain").fit(cad)
fuzzy = cp.Fuzzy("death ~ low(ejection_fraction, 25, 45) + low(sodium, 135) + high(age)").fit(hf)
curves = {
    "Fuzzy score": cp.roc(hf["death"], fuzzy.score(hf)),
    "Ejection fraction": cp.roc(hf["death"], hf["ejection_fraction"], "lower"),
}
figures = [vessels.plot_probabilities("age", at={"sex": "male"}), cp.plot_roc(curves)]
target, panels = Path(__file__).with_suffix(".png"), []
for figure, width in zip(figures, (6.0, 3.6), strict=True):
    figure.set_size_inches(width, 3.2)
    figure.savefig(target, dpi=100)
    panels.append(matplotlib.image.imread(target))
matplotlib.image.imsave(target, np.hstack(panels))
