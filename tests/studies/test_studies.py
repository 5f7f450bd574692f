import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import cardioprob as cp
from cardioprob.data.syntax_paper import FACTORS


def test_vessel_study_matches_reference_fits(cad, reference, tmp_path):
    data = cad.assign(sex=cad.sex.replace("male", "m<script>")).set_axis(
        [f"MRN{row}" for row in cad.index]
    )
    study = cp.studies.vessel_counts("vessels ~ age + sex + asymptomatic | age + sex", data)
    expected_deviances = (
        pd.read_csv(reference / "counts.csv").query("data == 'angiography'")["minus2ll"].to_numpy()
    )
    comparison = study.tables["comparison"]["minus2ll"]
    assert len(comparison) == 13
    assert np.abs(comparison.to_numpy()[:, None] - expected_deviances).min(axis=1).max() < 0.01
    assert comparison[["TZIDP", "TZIDP (mixture)"]].tolist() == pytest.approx(
        [1509.404, 1509.5], abs=0.01
    )
    assert study.tables["patients"].loc["sex: female"].tolist() == [
        "75 (33.6%)",
        "18 (11.3%)",
        "10 (9.2%)",
        "10 (7.4%)",
        0,
    ]
    assert any(note.startswith("Ordinal fits these patients best") for note in study.notes)

    study.to_html(tmp_path / "page.html")
    page = re.sub(
        r'src="data:image/png;base64,[^"]+"',
        "",
        (tmp_path / "page.html").read_text(encoding="utf-8"),
    )
    assert page.count("<img") == len(study.figures) == 5
    assert not re.search(r"<script|src=|href=|MRN", page)
    assert all(text in page for text in ("m&lt;script&gt;", "626 patients", "seed 0", "jax 0."))


def test_risk_study_tables_match_scipy(hf):
    study = cp.studies.risk_stratification(
        "death ~ low(ejection_fraction, 25, 45) + low(age) + high(diabetes)", hf, resamples=60
    )
    groups, performance = study.tables["groups"], study.tables["performance"]
    by_outcome = [hf.ejection_fraction[hf.death == value] for value in (0, 1)]
    assert groups.loc["ejection_fraction", "p"] == pytest.approx(
        stats.mannwhitneyu(*by_outcome).pvalue
    )
    assert groups["test"].tolist()[3:] == ["permutation", "Wilcoxon", "permutation", "permutation"]
    assert performance.loc["ejection_fraction", "cutoff"] == "≤ 30"
    assert performance.loc["age", "auc"] < 0.5
    assert (
        performance.loc["Logit", "cv_auc"]
        < performance.loc["Logit", "auc"]
        > performance.loc["Logit", "corrected_auc"]
    )
    assert "disagree: the logit's sign for age" in study.notes[0]
    assert set(study.figures) == {"roc", "memberships", "calibration", "decision"}
    # A printed cut-off selects the same patients as the exact one.
    score, printed = (
        study.results["Fuzzy-Dxy"].score(hf),
        float(performance.loc["Fuzzy-Dxy", "cutoff"][2:]),
    )
    assert (score >= printed)[hf.death == 1].mean() == pytest.approx(
        performance.loc["Fuzzy-Dxy", "sensitivity"]
    )


@pytest.mark.parametrize(
    ("name", "formula", "patients"),
    [
        (
            "music",
            "cardiac_death ~ low(lvef) + high(vpc_per_hour, 10) + low(sdnn)",
            "585 patients, 112",
        ),
        ("mpip", "status ~ low(ef, 40) + high(ved, 10)", "766 patients, 86"),
    ],
)
def test_risk_stratification_on_public_cohorts(name, formula, patients, cohort):
    study = cp.studies.risk_stratification(formula, cohort(name), resamples=20)
    assert study.header_lines[1].startswith(patients)
    if name == "music":
        assert study.tables["performance"]["auc"].iloc[:3].tolist() == pytest.approx(
            [0.619, 0.608, 0.622], abs=6e-4
        )


def test_ipa_study_matches_least_squares():
    data = cp.datasets.simulated_syntax(510).assign(later=np.arange(510) >= 405)
    study = cp.studies.ipa(
        "syntax ~ " + " + ".join(FACTORS), data, holdout="later", bayes=False, resamples=10
    )
    steps, holdout = study.tables["elimination"], study.tables["holdout"]
    assert steps["terms"].tolist() == [29, 22, 16, 11, 7, 4, 2]
    np.testing.assert_allclose(steps["slope"], steps["r2"])
    assert (steps["cv_r2"] < steps["r2"]).all()
    reference_fit = smf.ols(f"syntax ~ ({' + '.join(FACTORS)})**2", data[~data.later]).fit()
    later = data[data.later]
    assert holdout["n"].tolist() == [405, 105]
    assert holdout.loc["training", "r2"] == pytest.approx(reference_fit.rsquared)
    assert holdout.loc["holdout", "at_mean"] == pytest.approx(
        (1 - reference_fit.predict(later) / later.syntax).mean()
    )
    assert study.tables["ranges"].loc["age", "mean"] == pytest.approx(data.age[:405].mean())
    assert study.tables["ranges"].loc["age", "sd"] == pytest.approx(data.age[:405].std())
    assert study.tables["coefficients"]["estimate"].abs().is_monotonic_decreasing
    assert set(study.figures) == {"predicted", "agreement", "elimination", "ladder"}


def test_shrinkage_improves_cross_validated_r2(cohort):
    study = cp.studies.ipa(
        "n_vessels ~ age + bp + bmi + fbs + ldl + esr + ef_tte", cohort("z_alizadeh"), resamples=10
    )
    table = study.tables["baselines"]
    assert "overfits" in study.notes[0]
    assert "no single winner" in study.notes[1]
    assert table.loc[["IPA, ridge", "IPA, Bayes"], "cv_r2"].min() > table.loc["IPA", "cv_r2"] + 0.05


def test_the_ipa_study_ignores_level_names_row_order_and_units(cad):
    formula = "max_heart_rate ~ age + sbp + st_depression + chest_pain"
    recoded = cad.sample(frac=1, random_state=0).replace({"asymptomatic": "silent"})
    first, second = (
        cp.studies.ipa(formula, data, bayes=False, resamples=10).tables
        for data in (cad, recoded.assign(sbp=recoded.sbp / 7.5))
    )
    for name in ("baselines", "elimination", "factors", "holdout"):
        pd.testing.assert_frame_equal(first[name], second[name], atol=1e-6)


@pytest.fixture
def noise_with_a_rare_level():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 3)), columns=list("aby"))
    return data.assign(g=["rare"] * 3 + ["u", "v", "u"] * 49)


def test_rare_level_fails_no_fold_and_noise_selects_no_model(noise_with_a_rare_level):
    study = cp.studies.ipa("y ~ a + b + g", noise_with_a_rare_level, bayes=False, resamples=10)
    for name in ("baselines", "elimination"):
        assert "failed" not in study.tables[name]
        assert study.tables[name]["cv_r2"].notna().all()
    assert "no formula is shown to predict better than the mean" in study.notes[1]


def test_a_level_that_only_the_holdout_has_is_reported(noise_with_a_rare_level):
    data = noise_with_a_rare_level.assign(later=lambda d: d.index < 30, flag=lambda d: d.index < 2)
    study = cp.studies.ipa("y ~ a + g + flag", data, holdout="later", bayes=False, resamples=10)
    assert study.tables["holdout"]["n"].tolist() == [120, 30]
    assert any("level of g that the training group lacks: 3" in note for note in study.notes)
    assert any(note.startswith("flag is constant") for note in study.notes)
