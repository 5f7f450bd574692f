import jax
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import cardioprob as cp
from cardioprob.data.cohort import read_cohort
from cardioprob.validation import replicates
from cardioprob.validation.refitting import Refitter

RENAMED = {"asymptomatic": "silent", "female": "woman"}


def recode_patients(cad):
    """The same patients in another order, with other level names, cluster names and units."""
    return cad.sample(frac=1, random_state=0).replace(RENAMED).assign(age=lambda d: d.age * 12 + 3)


@pytest.mark.parametrize("method", ["bootstrap", "cv"])
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (cp.Logit("left_main ~ age + sex + chest_pain"), {}),
        (cp.Logit("left_main ~ sex + asymptomatic"), {"weights": "w"}),
        (cp.Linear("age ~ sex + chest_pain"), {"cluster": "ward"}),
    ],
)
def test_validation_ignores_row_order_names_and_units(model, options, method, cad):
    data = cad.assign(w=1 + cad.index % 3, ward=cad.index % 20)
    recoded = recode_patients(data).assign(ward=lambda d: "w" + (d.ward * 7 % 20).astype(str))
    tables = [cp.validate(model, rows, method, 50, **options) for rows in (data, recoded)]
    rows = ["r2", "slope"] if isinstance(model, cp.Linear) else tables[0].index
    pd.testing.assert_frame_equal(*(table.loc[rows] for table in tables), atol=1e-6)


def test_bootstrap_and_permutations_ignore_row_order_and_units(cad):
    model = cp.Fuzzy("left_main ~ high(sbp) + low(age)")
    fits = [model.fit(rows) for rows in (cad, recode_patients(cad))]
    assert fits[0].permutation_p(permutations=199) == fits[1].permutation_p(permutations=199)
    params = [fit.bootstrap(resamples=20).replicates.params for fit in fits]
    np.testing.assert_allclose(*params, rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cluster": "ward"}])
def test_the_batch_size_does_not_change_the_resamples(options, hf, monkeypatch):
    model, data = cp.Logit("death ~ age"), hf.assign(w=1 + hf.index % 3, ward=hf.index % 21)
    expected = cp.validate(model, data, resamples=60, **options)
    monkeypatch.setattr(replicates, "_choose_batch_size", lambda _: 25)
    pd.testing.assert_frame_equal(cp.validate(model, data, resamples=60, **options), expected)


@pytest.mark.parametrize(
    "model",
    [
        cp.Logit("death ~ age + flag + level", firth=True),
        cp.Linear("sodium ~ age + C(code) + I(level == 'a')"),
        cp.Linear("sodium ~ age + flag + level", ridge=1),
        cp.Fuzzy("death ~ high(age) + high(flag)"),
        cp.Count("anaemia ~ age + flag"),
        cp.Ordinal("grade ~ age + flag"),
    ],
    ids=lambda model: model.title,
)
def test_a_resample_fits_without_its_constant_column_or_absent_level(model, hf):
    first = hf.index == 0
    data = hf.assign(
        flag=1 * first,
        level=np.where(hf.index == 1, "a", hf.sex),
        code=np.where(first, 0, 1 + hf.smoking),
        grade=np.where(first, 5, hf.death + hf.smoking),
    )
    weights = 1.0 * (hf.index > 1)[None]
    refitter = Refitter(model, read_cohort(data, model.parsed.variables))
    predicted, failed, _ = refitter.predict_resamples(weights)
    assert not failed.any()
    assert not any(np.isnan(array).any() for array in jax.tree.leaves(predicted))


def test_a_reduced_fit_equals_least_squares_without_the_column(hf):
    data = hf.assign(level=np.where(hf.index == 0, "a", hf.sex), flag=1 * (hf.index < 3))
    model = cp.Linear("sodium ~ age * flag + level")
    predicted, *_ = Refitter(model, read_cohort(data, model.parsed.variables)).predict_resamples(
        1.0 * (hf.index > 1)[None]
    )
    data = data.assign(level=data.level.replace("a", "male"))
    reference_fit = smf.ols("sodium ~ age + flag + level", data[2:]).fit()
    np.testing.assert_allclose(predicted[0], reference_fit.predict(data))


def test_a_separated_fit_is_validated_with_the_reason(hf):
    data = hf.assign(marker=hf.death * (hf.index % 10 == 0))
    table = cp.validate(cp.Logit("death ~ age + marker"), data, resamples=20)
    withheld = table.loc[["log_score", "slope", "intercept"]]
    assert withheld[["corrected", "lower", "upper"]].isna().all(axis=None)
    assert withheld["note"].str.startswith("separation").all()
    assert 0.6 < table.loc["auc", "corrected"] < 0.7


@pytest.mark.parametrize("clusters", [2, 3, 5])
def test_few_clusters_give_no_interval(clusters, hf):
    data = hf.assign(site=hf.index % clusters)
    table = cp.validate(cp.Linear("sodium ~ age"), data, resamples=50, cluster="site")
    assert table["corrected"].notna().all()
    assert table[["lower", "upper"]].isna().all(axis=None)
    assert set(table["note"]) == {"no interval: too few clusters"}


def test_the_auc_interval_covers_a_half_with_seven_events():
    random, model = np.random.default_rng(0), cp.Logit("y ~ a + b + c")
    noise = (
        pd.DataFrame(random.normal(size=(53, 3)), columns=list("abc")).assign(y=np.arange(53) < 7)
        for _ in range(50)
    )
    rows = pd.DataFrame([cp.validate(model, data, resamples=50).loc["auc"] for data in noise])
    assert ((rows["lower"] < 0.5) & (rows["upper"] > 0.5)).mean() >= 0.92


def test_corrected_firth_slope_matches_external_validation():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(5080, 10)), columns=list("abcdefghij"))
    data["y"] = random.logistic(size=5080) < 3 * data.a + 2 * data.b
    model = cp.Logit("y ~ " + " + ".join("abcdefghij"), firth=True)
    row = cp.validate(model, data[:80], resamples=50).loc["slope"]
    with pytest.warns(cp.ExtrapolationWarning):
        truth = model.fit(data[:80]).evaluate(data[80:]).loc["slope", "estimate"]
    assert row["lower"] < truth < row["upper"]
    assert row["corrected"] == pytest.approx(truth, abs=0.35)


def test_the_ordinal_rmse_is_on_the_scale_of_predict(cad):
    data, model = cad.assign(y=cad.vessels.map({0: 0, 1: 10, 2: 20, 3: 50})), cp.Ordinal("y ~ age")
    expected = np.sqrt(np.mean((data.y - model.fit(data).predict(data)) ** 2))
    row = cp.validate(model, data, resamples=100).loc["rmse"]
    assert row["apparent"] == pytest.approx(expected)
    assert row["corrected"] == pytest.approx(expected, rel=0.02)
