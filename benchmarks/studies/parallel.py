"""Replications on every core."""

import multiprocessing
import os
import warnings
from collections.abc import Callable


def _start(cores) -> None:
    """One core for each worker, so that their threads do not compete."""
    warnings.simplefilter("ignore")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {cores.get()})


def replicate(work: Callable, tasks: list) -> list:
    """work(task) for each task, in order."""
    if not tasks:
        return []
    context = multiprocessing.get_context("spawn")
    cores = (
        sorted(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else range(os.cpu_count())
    )
    queue = context.Queue()
    for core in cores:
        queue.put(core)
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "TQDM_DISABLE": "1"}
    with context.Pool(len(cores), _start, (queue,)) as pool:
        return pool.map(work, tasks, chunksize=1)
