import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import CancelledError
from contextlib import ExitStack

import jax
import numpy as np
import pytest

import cardioprob as cp
from cardioprob.inference import devices

USER_SETTINGS = [
    (jax.numpy_rank_promotion, "raise"),
    (jax.numpy_dtype_promotion, "strict"),
    (jax.transfer_guard, "disallow_explicit"),
    (jax.default_prng_impl, "rbg"),
    (jax.threefry_partitionable, False),
    (jax.default_matmul_precision, "BF16_BF16_F32"),
    (jax.debug_nans, True),
    (jax.debug_infs, True),
    (jax.disable_jit, True),
]


def compute_results(hf):
    model = cp.Logit("death ~ age + sodium")
    fit = model.fit(hf)
    values = [fit.summary(), fit.effects(), fit.predict(hf), fit.simulate(hf, seed=1)]
    return [*values, model.log_likelihood(hf)(dict(fit.params))]


def test_user_settings_change_no_result_and_are_preserved(hf):
    expected = compute_results(hf)
    with ExitStack() as stack:
        for setting, value in USER_SETTINGS:
            stack.enter_context(setting(value))
        before = dict(jax.config.values)
        actual = compute_results(hf)
        assert dict(jax.config.values) == before
    for left, right in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(left, right)


def test_fit_in_forked_process_raises():
    script = """
import multiprocessing, cardioprob as cp
model, data = cp.Logit("death ~ age"), cp.datasets.heart_failure()
def fit_model(data):
    return model.fit(data).n
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map(fit_model, [data]))
model.fit(data)
with multiprocessing.get_context("fork").Pool(1) as pool:
    try:
        pool.map_async(fit_model, [data]).get(timeout=60)
    except cp.CardioprobError as error:
        print(error)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.stdout.startswith("[299]"), process.stderr
    assert "spawn" in process.stdout


def test_interrupt_cancels_pending_and_running_items(monkeypatch, request):
    # A process that a shell starts in the background ignores SIGINT.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    started, cancelled = [], []
    running, released, finished = threading.Barrier(2), threading.Event(), threading.Barrier(3)

    def run_item(index):
        started.append(index)
        running.wait(timeout=60)
        if index == 0:
            signal.raise_signal(signal.SIGINT)
        released.wait(timeout=60)
        try:
            devices.float64(int)()
        except CancelledError:
            cancelled.append(index)
        finished.wait(timeout=60)

    with pytest.raises(KeyboardInterrupt):
        devices.map_threads(run_item, range(10))
    released.set()
    finished.wait(timeout=60)
    assert sorted(started) == sorted(cancelled) == [0, 1]
