"""Detection of a process that was forked after JAX started its threads, where JAX deadlocks.

This module does not import JAX, so the package can register its hook on import.
"""

import os
import sys

from cardioprob.errors import CardioprobError

_inherited_backend = False


def check_not_forked() -> None:
    """Raise `CardioprobError` if this process inherited an initialised JAX backend."""
    if _inherited_backend:
        raise CardioprobError(
            "This process was forked after JAX was used, and JAX deadlocks in a forked process. "
            "Start workers with multiprocessing.get_context('spawn'), or use joblib or threads."
        )


def _record_fork() -> None:
    global _inherited_backend
    # JAX's own accessor takes a lock, which another thread may have held during the fork.
    _inherited_backend = bool(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_record_fork)
