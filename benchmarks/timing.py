"""Measure the time and memory of a call."""

import statistics
import time
import tracemalloc
from collections.abc import Callable

import numpy as np


def seconds(call: Callable[[], object], *, warm_up: bool = True, budget: float = 0.5) -> float:
    """The median wall time over as many runs as start within `budget` seconds, and at least one."""
    if warm_up:
        call()
    times: list[float] = []
    while not times or sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def peak_bytes(call: Callable[[], object]) -> int:
    """The most memory that Python and NumPy held at once during `call`, beyond what they held before."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")
