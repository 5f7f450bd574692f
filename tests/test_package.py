import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jedi
import pytest

import cardioprob as cp


def test_importing_and_fitting_have_no_side_effects():
    script = """
import sys, jax
before = dict(jax.config.values)
import cardioprob as cp
fit = cp.Logit("death ~ age").fit(cp.datasets.heart_failure())
str(fit)
assert dict(jax.config.values) == before
assert not {"numpyro", "arviz", "matplotlib"} & set(sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", script], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_a_worker_thread_computes_in_float64(hf):
    model = cp.Logit("death ~ age + sodium")
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(model.fit, hf).result().loglik == model.fit(hf).loglik
    assert not jax.config.jax_enable_x64


def test_every_public_name_resolves():
    assert all(getattr(cp, name) is not None for name in cp.__all__)
    with pytest.raises(AttributeError):
        cp.nothing  # noqa: B018


@pytest.mark.parametrize(
    ("call", "present", "absent"),
    [
        ("Logit('y ~ x').fit", "odds_ratios", "ladder"),
        ("IPA('y ~ x').sample", "ladder", "loglik"),
        ("TZIDP('y ~ x').fit", "rate_ratios", "draws"),
    ],
)
def test_editor_completes_the_members_of_a_result(call, present, absent, tmp_path, monkeypatch):
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path))
    script = jedi.Script(
        f"import cardioprob as cp\ncp.{call}(data).",
        project=jedi.Project(Path(__file__).parents[1]),
        environment=jedi.InterpreterEnvironment(),
    )
    names = {completion.name for completion in script.complete()}
    assert {present, "predict"} <= names
    assert absent not in names
