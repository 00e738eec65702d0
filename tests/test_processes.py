"""What shows only in a process of its own: Ctrl-C, a memory cap and an install without a cache."""

import os
import signal
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals and ulimit")

SETUP = """
import numpy as np
from semiparsim import SingleIndexModel, screen, stats
rng = np.random.default_rng(0)
"""

INTERRUPTED = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits none
x = rng.normal(size=(1000, 12_000))
y = x[:, 0] + rng.normal(size=1000)
works = [
    lambda x, n_jobs: SingleIndexModel(y, x).fit(n_jobs=n_jobs),
    lambda x, n_jobs: screen(y, x, given=0, n_jobs=n_jobs),
]
for work in works:
    work(x[:, :150], 2)
for n_jobs in (1, 2):
    for work in works:
        try:
            print("started", flush=True)
            work(x, n_jobs)
        except KeyboardInterrupt:
            print("stopped", flush=True)
"""

CAPPED = """
import psutil, resource
x = rng.normal(size=(40, 30_000))
model = SingleIndexModel(x[:, 0] + 0.1 * rng.normal(size=40), x)
model.fit(targets=[0])
cap = psutil.Process().memory_info().vms + 2**29
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for call in (model.fit, lambda: stats.kendall_matrix(x), lambda: screen(*rng.normal(size=(3, 200_000)))):
    try:
        call()
    except MemoryError as error:
        print(error)
print(len(model.fit(targets=[0, 1]).bse), "targets fit")
"""


def test_ctrl_c_stops_long_work_within_seconds():
    command = [sys.executable, "-c", SETUP + INTERRUPTED]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            for _ in range(4):
                assert process.stdout.readline() == "started\n"
                time.sleep(1.5)
                process.send_signal(signal.SIGINT)
                sent = time.monotonic()
                assert process.stdout.readline() == "stopped\n"
                assert time.monotonic() - sent < 5
        finally:
            process.kill()


def test_work_past_a_memory_cap_is_refused_with_its_size():
    fit, kendall, cdc, last = subprocess.check_output(
        [sys.executable, "-c", SETUP + CAPPED], text=True
    ).splitlines()
    assert "targets=" in fit
    assert all("would need about" in line for line in (fit, kendall, cdc))
    assert last == "2 targets fit"


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    code = SETUP + "print(stats.__file__, stats.distance_correlation([1, 2, 4], [2, 4, 8]))"
    environment = os.environ | pytest.importorskip("benchmarks.cold_start").without_cache(tmp_path)
    path, value = subprocess.check_output(
        [sys.executable, "-P", "-c", code], env=environment, text=True
    ).split()
    assert path.startswith(str(tmp_path))
    assert float(value) == pytest.approx(1)
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_users_numba_function_without_a_module_compiles():
    code = """
import numba, semiparsim._compiler
namespace = {}
exec("def double(x): return 2 * x", namespace)
namespace["double"].__module__ = None
print(numba.njit(namespace["double"])(4))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("8\n", "")
