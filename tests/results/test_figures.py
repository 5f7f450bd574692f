import numpy as np
import pandas as pd

import cardioprob as cp


def test_figures_plot_the_tabulated_values(tzidp_fit, cad, hf):
    table = tzidp_fit.frequencies()
    assert table["observed"].tolist() == [223, 159, 109, 135]
    np.testing.assert_allclose(table["expected"], tzidp_fit.probabilities(cad).sum())
    np.testing.assert_allclose(
        [bar.get_height() for bar in tzidp_fit.plot_rootogram().axes[0].patches],
        np.sqrt(table["observed"]),
    )
    lines = tzidp_fit.plot_probabilities("age", at={"sex": "male"}).axes[0].lines
    ages = np.linspace(cad.age.min(), cad.age.max(), 60)
    patients = pd.DataFrame({"age": ages, "sex": "male", "chest_pain": "typical angina"})
    np.testing.assert_allclose(lines[0].get_xdata(), ages)
    np.testing.assert_allclose(
        [line.get_ydata() for line in lines], tzidp_fit.probabilities(patients).T
    )
    fuzzy = cp.Fuzzy("death ~ high(`$a^$`)", weighting="learned").fit(
        hf.rename(columns={"age": "$a^$"})
    )
    for figure in (
        fuzzy.plot(),
        fuzzy.plot_memberships(),
        fuzzy.plot_calibration(),
        fuzzy.plot_decision(),
        fuzzy.plot_probabilities("$a^$"),
    ):
        assert figure._repr_png_().startswith(b"\x89PNG")
