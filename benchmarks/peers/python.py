"""Python's packages. Each peer goes to standard errors, and returns its log-likelihood."""

import json
from functools import partial

import formulaic
import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf

from benchmarks.harness import PEER_PYTHON, Timing, run_json_process
from benchmarks.peers.likelihood import compute_loglik

_GLM_KINDS = ("linear", "logit", "poisson")


def _finish(result) -> float:
    converged = getattr(result, "mle_retvals", {}).get("converged", True)
    return result.llf if converged and np.isfinite(np.asarray(result.bse)).all() else np.nan


def statsmodels_formula(kind, formula, data) -> float:
    if kind == "linear":
        return _finish(smf.ols(formula, data).fit())
    if kind in ("zip", "zinb"):
        count, zero = formula.split("|")
        model = sm.ZeroInflatedPoisson if kind == "zip" else sm.ZeroInflatedNegativeBinomialP
        y, x = formulaic.model_matrix(count, data)
        z = formulaic.model_matrix(zero, data)
        return _finish(
            model(y.to_numpy()[:, 0], x.to_numpy(), z.to_numpy()).fit(disp=0, maxiter=500)
        )
    model = {"logit": smf.logit, "poisson": smf.poisson, "negbin": smf.negativebinomial}[kind]
    return _finish(model(formula, data).fit(disp=0, maxiter=500))


def statsmodels_arrays(kind, x, y) -> float:
    if kind == "linear":
        return _finish(sm.OLS(y, x).fit())
    model = {"logit": sm.Logit, "poisson": sm.Poisson, "negbin": sm.NegativeBinomial}[kind]
    return _finish(model(y, x).fit(disp=0, maxiter=500))


def time_glum(kind: str, shape: dict) -> list[dict]:
    """glum as a peer from a formula and from arrays. It runs under CARDIOPROB_PEER_PYTHON."""
    if kind not in _GLM_KINDS:
        return [{}, {}]
    if PEER_PYTHON is None:
        return [{"glum": None}] * 2
    arguments = ["-m", "benchmarks.peers.glum_side", kind, json.dumps(shape)]
    return [{"glum": Timing(*pair)} for pair in run_json_process(arguments, python=PEER_PYTHON)]


def sklearn_arrays(kind, solver, x, y) -> float:
    """scikit-learn gives no errors, so they are added by NumPy. `x` has the constant."""
    from sklearn import linear_model

    if kind == "linear":
        mean = linear_model.LinearRegression(fit_intercept=False).fit(x, y).predict(x)
    elif kind == "logit":
        model = linear_model.LogisticRegression(
            C=np.inf, solver=solver, fit_intercept=False, tol=1e-6, max_iter=500
        )
        mean = model.fit(x, y).predict_proba(x)[:, 1]
    else:
        model = linear_model.PoissonRegressor(
            alpha=0, solver=solver, fit_intercept=False, tol=1e-6, max_iter=500
        )
        mean = model.fit(x, y).predict(x)
    root = (
        x
        if kind == "linear"
        else x * np.sqrt(mean * (1 - mean) if kind == "logit" else mean)[:, None]
    )
    np.linalg.inv(root.T @ root)
    return compute_loglik(kind, y, mean)


def sklearn_formula(kind, solver, formula, data) -> float:
    y, x = formulaic.model_matrix(formula, data, output="numpy")
    return sklearn_arrays(kind, solver, np.asarray(x), np.asarray(y)[:, 0])


def from_formula(kind, terms, data) -> dict:
    """The peers that start from the same table and formula."""
    formula = f"{kind} ~ {terms}"
    peers = {"statsmodels": partial(statsmodels_formula, kind, formula, data)}
    if kind in _GLM_KINDS:
        peers["scikit-learn"] = partial(sklearn_formula, kind, "newton-cholesky", formula, data)
    return peers


def from_arrays(kind, terms, data) -> dict:
    """The peers when they are handed a ready design matrix."""
    x, y = np.asarray(formulaic.model_matrix(terms, data, output="numpy")), data[kind].to_numpy()
    peers = {"statsmodels": partial(statsmodels_arrays, kind, x, y)}
    if kind in _GLM_KINDS:
        peers["scikit-learn"] = partial(sklearn_arrays, kind, "newton-cholesky", x, y)
    return peers
