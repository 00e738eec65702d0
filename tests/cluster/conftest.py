"""A real cluster of two processes on the loopback address."""

import os
import signal

import pytest

distributed = pytest.importorskip("distributed")


class Client(distributed.Client):
    def tasks_run(self):
        return sum(self.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def worker_pids(self):
        return set(self.run(os.getpid).values())

    def kill_a_worker_at_its_second_task(self):
        class Killer(distributed.WorkerPlugin):
            def __init__(self, victim):
                self.victim, self.started = victim, 0

            def transition(self, key, start, finish, **_):
                self.started += finish == "executing"
                if os.getpid() == self.victim and self.started == 2:
                    os.kill(self.victim, signal.SIGTERM)

        victim = min(self.worker_pids())
        self.register_plugin(Killer(victim), name="killer")
        return victim


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=60)
        yield client
