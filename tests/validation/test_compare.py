import numpy as np
import pytest
import statsmodels.formula.api as smf

import cardioprob as cp


def test_models_are_compared_on_the_rows_all_can_use(hf):
    data = hf.assign(sodium=hf.sodium.mask(hf.index < 4))
    table = cp.compare(
        {"age": cp.Logit("death ~ age"), "both": cp.Logit("death ~ age + sodium")}, data
    )
    assert table[["n", "dropped"]].to_numpy().tolist() == [[295, 4], [295, 4]]
    reference_fit = smf.logit("death ~ age", data.iloc[4:]).fit(disp=0)
    np.testing.assert_allclose(
        table.loc["age", ["minus2ll", "aic", "bic"]].astype(float),
        [-2 * reference_fit.llf, reference_fit.aic, reference_fit.bic],
    )


@pytest.mark.parametrize(("family", "upper"), [("negbin", None), ("double_poisson", 3)])
def test_shared_count_search_matches_separate_fits(family, upper, cad):
    models = {
        f"{kind}{zero}": cp.Count(f"vessels ~ age + sex{zero}", kind, upper)
        for kind in ("poisson", family)
        for zero in ("", " | age")
    }
    for name, row in cp.compare(models, cad).iterrows():
        fit = models[name].fit(cad)
        assert (row["aic"], row["df"], row["status"]) == (
            pytest.approx(fit.aic),
            fit.df,
            fit.status,
        )


def test_incomparable_likelihoods_raise(cad):
    with pytest.raises(cp.DataError, match="different outcomes"):
        cp.compare({"a": cp.Linear("age ~ sex"), "b": cp.Linear("log(age) ~ sex")}, cad)
    with pytest.raises(cp.DataError, match="density"):
        cp.compare({"a": cp.Linear("vessels ~ sex"), "b": cp.Count("vessels ~ sex")}, cad)


def test_loo_comparison_agrees_with_aic(hf):
    models = {"age": cp.Logit("death ~ age"), "both": cp.Logit("death ~ age + ejection_fraction")}
    table = cp.compare(models, hf, method="loo")
    np.testing.assert_allclose(table["elpd"], -cp.compare(models, hf)["aic"] / 2, atol=0.8)
    assert (
        table.loc["both", "difference"]
        == 0
        > table.loc["age", "difference"] + 2 * table.loc["age", "difference_se"]
    )
