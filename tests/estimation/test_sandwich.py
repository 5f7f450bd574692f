import json

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import cardioprob as cp

TERMS = "age + ejection_fraction + smoking"
MODELS = {
    "linear": cp.Linear(f"sodium ~ {TERMS}"),
    "logit": cp.Logit(f"death ~ {TERMS}"),
    "poisson": cp.Count(f"sodium ~ {TERMS}"),
}
OPTIONS = {"robust": {"robust": True}, "clustered": {"cluster": "site"}}


@pytest.fixture(scope="module")
def data(hf):
    return hf.assign(site=hf.age // 5)


def compute_dense_dof(x, clusters, contrast):
    """Bell and McCaffrey's degrees of freedom, from n × n matrices."""
    bread = np.linalg.inv(x.T @ x)
    residual_maker, columns = np.eye(len(x)) - x @ bread @ x.T, []
    for rows in (np.flatnonzero(clusters == label) for label in np.unique(clusters)):
        values, vectors = np.linalg.eigh(residual_maker[np.ix_(rows, rows)])
        kept = vectors[:, values > 1e-9]
        adjustment = kept / np.sqrt(values[values > 1e-9]) @ kept.T
        columns.append(residual_maker[:, rows] @ adjustment @ x[rows] @ bread @ contrast)
    eigenvalues = linalg.svdvals(columns) ** 2
    return eigenvalues.sum() ** 2 / (eigenvalues @ eigenvalues)


@pytest.mark.parametrize("errors", OPTIONS)
@pytest.mark.parametrize("kind", MODELS)
def test_errors_match_r_and_dof_match_dense_formula(kind, errors, data, reference):
    fit = MODELS[kind].fit(data, **OPTIONS[errors])
    expected = json.loads((reference / "sandwich.json").read_text())[kind][errors]
    np.testing.assert_allclose(fit.se[:4], expected, rtol=1e-5)

    mean = fit.predict(data).to_numpy()
    variance = {"linear": mean**0, "logit": mean * (1 - mean), "poisson": mean}[kind]
    x = np.column_stack([mean**0, data[TERMS.split(" + ")]]) * np.sqrt(variance)[:, None]
    clusters = data.site.to_numpy() if errors == "clustered" else np.arange(len(data))
    dof = [compute_dense_dof(x, clusters, contrast) for contrast in np.eye(4)]
    np.testing.assert_allclose(fit.dof[:4], dof, rtol=1e-3)
    table = fit.summary()[:4]
    np.testing.assert_allclose(
        table["upper"] - table["estimate"], stats.t.ppf(0.975, dof) * expected, rtol=1e-4
    )
    np.testing.assert_allclose(fit.effects()["p"], table["p"][1:], rtol=1e-2)


@pytest.mark.parametrize(("column_count", "is_exact"), [(3, True), (14, False)])
@pytest.mark.parametrize("errors", OPTIONS)
def test_predictions_have_own_dof_and_survive_saving(errors, column_count, is_exact, tmp_path):
    random = np.random.default_rng(0)
    x = random.exponential(size=(150, column_count))
    table = pd.DataFrame(x).add_prefix("x")
    table = table.assign(y=random.normal(size=150), site=random.integers(25, size=150))
    fit = cp.Linear(f"y ~ {' + '.join(table.columns[:-2])}").fit(table, **OPTIONS[errors])
    x, found = np.column_stack([np.ones(150), x]), fit.predict(table[:4], 0.95)
    clusters = table.site.to_numpy() if errors == "clustered" else np.arange(150)
    dof = [compute_dense_dof(x, clusters, row) for row in x[:4]]
    se = np.sqrt(np.diag(x[:4] @ fit.cov.to_numpy()[:-1, :-1] @ x[:4].T))
    ratio = (found["upper"] - found["estimate"]) / (stats.t.ppf(0.975, dof) * se)
    assert ratio.between(1 - 1e-9, 1 + 1e-9 if is_exact else 1.3).all()
    np.testing.assert_allclose(fit.effects()["p"], fit.summary()["p"][1:-1])

    fit.save(tmp_path / "fit.json")
    pd.testing.assert_frame_equal(cp.load(tmp_path / "fit.json").predict(table[:4], 0.95), found)


def test_saved_summary_does_not_grow_with_rows(data):
    def count_numbers(table):
        robust = MODELS["linear"].fit(table, robust=True).solution.robust
        return sum(map(np.size, vars(robust.satterthwaite).values()))

    assert count_numbers(data) == count_numbers(data[:100]) < len(data) * 2


@pytest.mark.parametrize("options", [{"robust": True}, {"cluster": "age"}])
@pytest.mark.parametrize("model", [cp.Ordinal("vessels ~ age + sex"), cp.TZIDP("vessels ~ sex")])
def test_weights_equal_shuffled_repeats(model, options, cad):
    table = cad.assign(w=1 + cad.index % 3)
    repeated = table.loc[table.index.repeat(table.w)].sample(frac=1, random_state=0)
    fits = model.fit(table, weights="w", **options), model.fit(repeated, **options)
    pd.testing.assert_frame_equal(*(fit.summary() for fit in fits), rtol=1e-4)
    pd.testing.assert_frame_equal(*(fit.effects() for fit in fits), rtol=1e-4)


@pytest.mark.parametrize("model", [cp.Linear, cp.Count])
@pytest.mark.parametrize(
    ("term", "options"),
    [
        ("first_patient", {"robust": True}),
        ("first_site", {"cluster": "site"}),
        ("C(site)", {"cluster": "site"}),
    ],
)
def test_terms_determined_by_one_cluster_are_withheld(model, term, options):
    random, index = np.random.default_rng(0), np.arange(400)
    table = pd.DataFrame(
        {"y": random.poisson(9, 400), "x": random.normal(size=400), "site": index % 40}
    ).assign(first_patient=1 * (index == 0), first_site=1 * (index % 40 == 0))
    fit = model(f"y ~ x + {term}").fit(table, **options)
    for printed in (fit.summary().drop(["Intercept", "sigma"], errors="ignore"), fit.effects()):
        assert printed.loc["x"].notna().all()
        assert printed.drop("x")[["se", "lower", "upper", "p"]].isna().all(axis=None)
        assert printed["estimate"].notna().all()
    assert "No errors can be estimated" in fit.notes[0]
    assert np.isnan(fit.predict(table[:1], 0.95).loc[0, "lower"])


def test_many_rows_in_several_batches_match_closed_form():
    random = np.random.default_rng(0)
    site = np.append(random.integers(3000, size=20_000), np.full(17_000, -1))
    table = pd.DataFrame({"y": random.normal(size=len(site)), "site": site})
    groups = (table.y - table.y.mean()).groupby(site)
    variance = np.sum(groups.sum() ** 2 / (1 - groups.size() / len(site))) / len(site) ** 2
    fit = cp.Linear("y ~ 1").fit(table, cluster="site")
    assert fit.se["Intercept"] == pytest.approx(np.sqrt(variance))
    assert cp.Linear("y ~ 1").fit(table, robust=True).se["Intercept"] == pytest.approx(
        table.y.sem()
    )
