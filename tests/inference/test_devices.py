import json
import os
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import threadpoolctl

import cardioprob as cp

FITS = """
import json, cardioprob as cp
def fits():
    data = cp.datasets.angiography()
    large = data.loc[data.index.repeat(30)]
    logit = cp.Logit("left_main ~ age + sex").fit(large)
    count = cp.Count("vessels ~ age + sex | age").fit(data)
    return [*logit.params, *logit.se, *count.params, *count.se]
"""
SHARDED = """
with cp.sharded():
    rows = cp.Logit("death ~ age").build_problem(cp.datasets.heart_failure()).loss_function.arrays
    print(json.dumps([len(rows.x.sharding.device_set), len(rows.x.addressable_shards), fits()]))
"""


@pytest.fixture(scope="module")
def single_device_result():
    namespace = {}
    exec(FITS, namespace)
    return namespace["fits"]()


def start(setup):
    script, environment = (
        f"import jax\n{setup}\n{FITS}{SHARDED}",
        os.environ | {"JAX_PLATFORMS": "cpu"},
    )
    environment = {
        name: value for name, value in environment.items() if not name.lower().endswith("_proxy")
    }
    return subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True, env=environment
    )


def finish(process):
    try:
        return json.loads(process.communicate(timeout=240)[0].splitlines()[-1])
    finally:
        process.kill()


def test_three_devices_give_the_same_fit(single_device_result):
    devices, local, values = finish(start("jax.config.update('jax_num_cpu_devices', 3)"))
    assert devices == local == 3
    np.testing.assert_allclose(values, single_device_result, rtol=1e-6)


def test_two_processes_on_loopback_give_the_same_fit(single_device_result):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    setup = (
        "jax.distributed.initialize({0!r}, 2, {1}, coordinator_bind_address={0!r})\n"
        # Gloo would otherwise listen on the address of the host's name.
        "from jax._src import xla_bridge, distributed, lib\ngloo = "
        "lib._jax.make_gloo_tcp_collectives(distributed.global_state.client, "
        "hostname='127.0.0.1')\nxla_bridge.register_backend_factory('cpu', lambda: "
        "xla_bridge.make_cpu_client(gloo))"
    )
    for devices, local, values in map(
        finish, [start(setup.format(address, rank)) for rank in (0, 1)]
    ):
        assert (devices, local) == (2, 1)
        np.testing.assert_allclose(values, single_device_result, rtol=1e-6)


def test_the_batched_path_of_an_accelerator_gives_the_same_results(hf, monkeypatch):
    model = cp.Logit("death ~ age + sodium")
    fit, table = model.fit(hf), cp.validate(model, hf, "cv", 20)
    monkeypatch.setattr("cardioprob.inference.devices.is_accelerated", lambda: True)
    pd.testing.assert_frame_equal(model.fit(hf).summary(), fit.summary(), rtol=1e-6)
    pd.testing.assert_frame_equal(cp.validate(model, hf, "cv", 20), table, rtol=1e-6)
    posterior = model.sample(hf)
    assert ((posterior.params - fit.params).abs() < 0.15 * fit.se).all()
    assert posterior.summary()["r_hat"].max() < 1.01


def test_blas_thread_count_is_restored(hf):
    before = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    cp.Logit("death ~ age").fit(hf.loc[hf.index.repeat(10)])
    assert [pool["num_threads"] for pool in threadpoolctl.threadpool_info()][
        : len(before)
    ] == before
