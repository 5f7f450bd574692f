import pandas as pd
import pytest

import cardioprob as cp


@pytest.mark.parametrize(("name", "rows"), [("syntax", 405), ("infarction", 308), ("vessels", 633)])
def test_simulated_cohorts_are_seeded(name, rows):
    make = getattr(cp.datasets, f"simulated_{name}")
    pd.testing.assert_frame_equal(make(), make(seed=0))
    assert len(make()) == rows
    assert not make().equals(make(seed=1))


def test_simulated_cohorts_have_the_papers_margins():
    assert cp.datasets.simulated_infarction(50_000)["death"].mean() == pytest.approx(
        23 / 308, abs=0.01
    )
    by_sex = cp.datasets.simulated_vessels(50_000).groupby("sex")["vessels"].mean()
    assert by_sex.tolist() == pytest.approx([1.43, 1.98], abs=0.03)
    assert cp.datasets.simulated_syntax(50_000)["syntax"].mean() == pytest.approx(20.8, abs=0.5)


def test_zeros_that_stand_for_missing_are_missing(cad):
    assert (cad[["sbp", "cholesterol"]].min() > 0).all()
    assert len(cad) == 626
