import operator
import os
import subprocess
import sys
import threading
import time

import joblib
import pytest
from threadpoolctl import threadpool_info

from semiparsim import SingleIndexModel, parallel
from semiparsim.parallel import Workers
from semiparsim.simulate import Design


def thread_of(*_):
    return os.getpid(), threading.get_ident()


@pytest.mark.parametrize("n_jobs", [None, 1, 2, -1])
def test_results_keep_the_order_of_the_tasks(n_jobs):
    def slower_first(offset, task):
        time.sleep(0.02 / (task + 1))
        return offset + task

    assert Workers(n_jobs).map(slower_first, 10, range(6), label="") == list(range(10, 16))
    assert Workers(n_jobs).map(slower_first, 10, [], label="") == []


def test_processes_run_closures_elsewhere():
    pids = Workers(2).map(lambda *_: os.getpid(), None, range(4), label="", prefer="processes")
    assert os.getpid() not in pids


def test_none_is_serial_unless_joblib_is_configured():
    assert set(Workers().map(thread_of, None, range(4), label="")) == {thread_of()}
    with joblib.parallel_config(n_jobs=2):
        assert thread_of() not in Workers().map(thread_of, None, range(4), label="")
        assert set(Workers(1).map(thread_of, None, range(4), label="")) == {thread_of()}


def test_a_task_runs_serially_inside_with_one_blas_thread():
    def outer(*_):
        inner = set(Workers(2).map(thread_of, None, range(3), label=""))
        blas = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
        return inner == {thread_of()} and blas <= {1}

    assert Workers(2).map(outer, None, range(2), label="") == [True, True]


def test_processes_use_one_blas_thread_whatever_the_environment_says(monkeypatch):
    def blas_threads(*_):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    assert Workers(2).map(blas_threads, None, range(2), label="", prefer="processes") == [{1}, {1}]


def test_runs_of_columns_go_to_threads_only_for_wide_data():
    def threads(shape):
        with Workers(2).sharing_columns(shape):
            return set(parallel.over_columns(thread_of, shape))

    assert thread_of() not in threads((200, 10_000))
    assert threads((200, 3000)) == threads((10_000, 600)) == {thread_of()}


def test_a_wide_fit_is_the_same_on_two_cores():
    data = Design("II", "ar", n=200, p=6000).draw(0)
    one, two = (SingleIndexModel(data.endog, data.exog).fit(targets=range(8), n_jobs=jobs) for jobs in (1, 2))
    for name in ("params", "bse", "fittedvalues"):
        assert getattr(two, name) == pytest.approx(getattr(one, name), rel=1e-8)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_error_reaches_the_caller(n_jobs):
    with pytest.raises(ZeroDivisionError):
        Workers(n_jobs).map(operator.truediv, 1, [1, 0, 2], label="")


@pytest.mark.parametrize(
    ("progress", "terminal", "slow", "shown"),
    [
        (True, False, False, True),
        (False, True, True, False),
        (None, True, True, True),
        (None, True, False, False),
        (None, False, True, False),
    ],
)
def test_when_a_bar_shows(monkeypatch, capsys, progress, terminal, slow, shown):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(parallel, "_SECONDS_BEFORE_BAR", -1 if slow else 60)
    assert Workers(progress=progress).map(operator.add, 1, range(3), label="Adding") == [1, 2, 3]
    assert ("Adding" in capsys.readouterr().err) == shown


@pytest.mark.parametrize("options", [{"n_jobs": 0}, {"n_jobs": 1.5}, {"progress": "yes"}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Workers(**options)


def test_a_short_serial_run_imports_no_parallel_library():
    code = (
        "import sys; from semiparsim.parallel import Workers; Workers().map(max, 1, range(3), label='');"
        "assert not {'joblib', 'tqdm', 'dask'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize(
    "config",
    [
        {"backend": "multiprocessing"},
        {"prefer": "threads"},
        {"prefer": "processes"},
        {"require": "sharedmem"},
    ],
    ids=str,
)
def test_any_joblib_configuration_works(config, n_jobs):
    def pids(prefer, local=False):
        return set(
            Workers(n_jobs, local=local).map(lambda *_: os.getpid(), 0, range(3), label="", prefer=prefer)
        )

    with joblib.parallel_config(n_jobs=2, **config):
        assert pids("processes", local=True) == {os.getpid()}
        assert (os.getpid() in pids("threads")) == ("backend" not in config)
        assert (os.getpid() in pids("processes")) == bool({"threads", "sharedmem"} & {*config.values()})


@pytest.mark.parametrize("config", [{"prefer": "threads"}, {"require": "sharedmem"}], ids=str)
def test_a_hint_alone_leaves_the_default_serial(config):
    with joblib.parallel_config(**config):
        assert set(Workers().map(thread_of, None, range(4), label="")) == {thread_of()}
