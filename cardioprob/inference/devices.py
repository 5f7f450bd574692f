"""Precision and hardware: the one place that knows where a computation runs."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ContextDecorator, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property, wraps
from threading import Event, Lock

import jax
import numpy as np
from jax._src.config import config_states
from jax.sharding import Mesh
from threadpoolctl import ThreadpoolController

from cardioprob.inference.forking import check_not_forked

AXIS = "rows"
_mesh: ContextVar[Mesh | None] = ContextVar("mesh", default=None)
_cancellation: ContextVar[Event | None] = ContextVar("cancellation", default=None)

_SETTINGS = {
    "jax_numpy_rank_promotion": "allow",
    "jax_numpy_dtype_promotion": "standard",
    "jax_default_matmul_precision": None,
    "jax_transfer_guard_host_to_device": "allow",
    "jax_transfer_guard_device_to_device": "allow",
    "jax_transfer_guard_device_to_host": "allow",
    "jax_default_prng_impl": "threefry2x32",
    "jax_threefry_partitionable": True,
    "jax_random_seed_offset": 0,
    "jax_random_normal_mode": "low",
    "jax_high_dynamic_range_gumbel": False,
    "jax_enable_custom_prng": False,
    "jax_legacy_prng_key": "allow",
    "jax_debug_key_reuse": False,
    "jax_debug_nans": False,
    "jax_debug_infs": False,
    "jax_check_tracer_leaks": False,
    "jax_check_static_indices": False,
    "jax_error_checking_behavior_nan": "ignore",
    "jax_error_checking_behavior_divide": "ignore",
    "jax_error_checking_behavior_oob": "ignore",
    "jax_disable_jit": False,
}
"""JAX's defaults for the settings that would break a fit or change its result."""
# Only some of these have a public context manager, and the set differs between JAX releases.
_PINNED = [(config_states[key], value) for key, value in _SETTINGS.items() if key in config_states]


def pin_settings[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Run a function under JAX's default settings, in the caller's precision.

    The overrides are thread-local and end with the call, so the user's settings never change.
    """

    @wraps(function)
    def call_pinned(*args: P.args, **kwargs: P.kwargs) -> R:
        check_not_forked()
        check_not_cancelled()
        with ExitStack() as overrides:
            for setting, value in _PINNED:
                if setting.value not in (value, None):  # None is "unset"
                    overrides.enter_context(setting(value))
            return function(*args, **kwargs)

    return call_pinned


def float64[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Run a function in double precision and under `pin_settings`, in whichever thread calls it."""
    pinned = pin_settings(function)

    @wraps(function)
    def call_in_float64(*args: P.args, **kwargs: P.kwargs) -> R:
        with jax.enable_x64(True):
            return pinned(*args, **kwargs)

    return call_in_float64


def check_not_cancelled() -> None:
    """In a worker of `map_threads`, raise `CancelledError` once its result is no longer needed."""
    if (cancellation := _cancellation.get()) is not None and cancellation.is_set():
        raise CancelledError


def is_accelerated() -> bool:
    """Whether the default device is no CPU, so that blocks are large and work is batched."""
    device = jax.config.jax_default_device
    return (getattr(device, "platform", device) or jax.default_backend()) != "cpu"


def map_batch[T, R](function: Callable[..., R], batch: T, *, together: bool) -> R:
    """Apply a function along the first axis: all at once, or one element after another.

    A batched loop runs until its slowest element ends and keeps every element's rows in cache
    at once, which only pays where there are thousands of cores.
    """
    return jax.vmap(function)(batch) if together else jax.lax.map(function, batch)


def map_threads[T, R](
    function: Callable[[T], R], items: Iterable[T], *, worthwhile: bool = True
) -> list[R]:
    """Apply a function to each item, on a thread per core. JAX and NumPy release the GIL.

    Sharded work stays in order, since every host must make the same calls in the same order.
    Ctrl-C or an exception cancels pending items, and running ones stop at their next JAX call.
    """
    items = list(items)
    core_count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    )
    worker_count = min(core_count or 1, len(items), 16)
    in_worker = _cancellation.get() is not None
    if not worthwhile or worker_count < 2 or get_current_mesh() is not None or in_worker:
        return [function(item) for item in items]
    device, cancellation = jax.config.jax_default_device, Event()

    def run_item(item: T) -> R:
        _cancellation.set(cancellation)
        with jax.default_device(device):
            return function(item)

    pool, interrupted = ThreadPoolExecutor(worker_count), False
    with single_threaded_blas:
        try:
            return [
                _wait_for_result(future) for future in [pool.submit(run_item, i) for i in items]
            ]
        except KeyboardInterrupt:
            interrupted = True
            raise
        finally:
            cancellation.set()
            pool.shutdown(wait=not interrupted, cancel_futures=True)


def _wait_for_result[R](future: Future[R]) -> R:
    # A wait with no timeout misses a SIGINT that arrives just before it, or in another thread.
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()


class _SingleThreadedBlas(ContextDecorator):
    """Holds NumPy's BLAS to one thread while any fit runs, and then restores it.

    Its idle threads spin for a while after each call, on the cores that XLA needs next. That made
    large fits half as slow again.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._limit = Lock(), 0, None

    @cached_property
    def _pools(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            self._limit = self._limit if self._users else self._pools.limit(limits=1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()  # type: ignore[attr-defined]


single_threaded_blas = _SingleThreadedBlas()


@contextmanager
def sharded(devices: Sequence[jax.Device] | None = None) -> Iterator[None]:
    """Spread the rows of every fit in this block over several devices.

    Parameters
    ----------
    devices
        JAX devices. The default is all of them, on every host that `jax.distributed` has joined.
        Each process must then make the same calls on the same table.

    Examples
    --------
    >>> import cardioprob as cp
    >>> with cp.sharded():
    ...     fit = cp.Logit("death ~ age").fit(cp.datasets.heart_failure())
    >>> fit.n
    299
    """
    token = _mesh.set(Mesh(np.array(jax.devices() if devices is None else devices), (AXIS,)))
    try:
        yield
    finally:
        _mesh.reset(token)


def get_current_mesh() -> Mesh | None:
    """The devices of the enclosing `sharded` block."""
    return _mesh.get()
