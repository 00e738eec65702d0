"""Work on a real cluster of two processes on the loopback address."""

import os
import signal
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from semiparsim import SingleIndexModel, screen, simulate
from semiparsim.parallel import Workers
from semiparsim.simulate.screening import ScreeningDesign, screening_study

distributed = pytest.importorskip("distributed")
dask_array = pytest.importorskip("dask.array")


@pytest.fixture
def wide(rng):
    x, z = rng.normal(size=(100, 3000)), rng.normal(size=100)
    return x[:, 0] - x[:, -1] + z * x[:, 9] + 0.3 * rng.normal(size=100), x, z


def screening(wide, n_jobs):
    return screen(*wide, n_jobs=n_jobs).scores


def debiasing(wide, n_jobs):
    return SingleIndexModel(wide[0], wide[1]).fit(targets=range(1500), n_jobs=n_jobs).conf_int()


def replications(_, n_jobs):
    study = simulate.monte_carlo(
        "II-ar-five-20", {"moment": lambda d: d.endog @ d.exog}, replications=20, n_jobs=n_jobs
    )
    return study.drop(columns="seconds").select_dtypes("number")


@pytest.mark.parametrize("work", [screening, debiasing, replications])
def test_results_equal_the_serial_ones(client, wide, work):
    before = client.tasks_run()
    serial = work(wide, 1)
    assert client.tasks_run() == before
    assert_allclose(work(wide, None), serial, rtol=1e-10)
    assert client.tasks_run() >= before + 4


def test_a_screening_study_equals_the_serial_one(client):
    design = ScreeningDesign(p=50)
    assert_frame_equal(
        screening_study(design, replications=3), screening_study(design, replications=3, n_jobs=1)
    )


def test_a_dask_array_is_screened_where_it_lives(client, wide):
    y, x, z = wide
    stored = dask_array.from_array(x, chunks=(50, 500)).persist()
    assert_allclose(screen(y, stored, z, "isis").scores, screen(y, x, z, "isis", n_jobs=1).scores)
    with pytest.raises(ValueError, match="'x8': missing"):
        screen(y, dask_array.where(np.arange(3000) == 7, np.nan, stored))


def test_a_memory_map_stays_on_this_machine(client, wide, tmp_path):
    y, x, _ = wide
    np.save(tmp_path / "x.npy", x)
    before = client.tasks_run()
    assert_allclose(
        screen(y, np.load(tmp_path / "x.npy", mmap_mode="r")).scores, screen(y, x, n_jobs=1).scores
    )
    assert client.tasks_run() == before


def test_shared_data_reach_each_worker_once(client, tmp_path):
    def arrive(log):
        with log.open("a") as file:
            print(os.getpid(), file=file)
        return Tracked()

    class Tracked:
        def __reduce__(self):
            return arrive, (tmp_path / "arrivals",)

    def slow_pid(*_):
        time.sleep(0.02)
        return os.getpid()

    pids = Workers().map(slow_pid, Tracked(), range(30), label="")
    assert set(pids) == client.worker_pids()
    arrivals = [int(pid) for pid in (tmp_path / "arrivals").read_text().split()]
    assert sorted(pid for pid in arrivals if pid != os.getpid()) == sorted(set(pids))


@pytest.mark.parametrize("work", [screening, debiasing, replications])
def test_results_survive_a_killed_worker(client, wide, work):
    victim = client.kill_a_worker_at_its_second_task()
    assert_allclose(work(wide, None), work(wide, 1), rtol=1e-10)
    assert victim not in client.worker_pids()


def test_shared_data_are_sent_again_if_every_worker_dies(client):
    victims = client.worker_pids()

    def add_or_die(offset, task):
        if os.getpid() in victims and task >= 4:
            os.kill(os.getpid(), signal.SIGTERM)
        return offset + task

    assert Workers().map(add_or_die, 10, range(12), label="") == list(range(10, 22))
    assert victims != client.worker_pids()


def test_an_adaptive_cluster_starts_its_first_worker(wide):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=0, threads_per_worker=1, **options) as cluster:
        cluster.adapt(minimum=0, maximum=1)
        with distributed.Client(cluster):
            assert_allclose(debiasing(wide, None), debiasing(wide, 1), rtol=1e-10)
