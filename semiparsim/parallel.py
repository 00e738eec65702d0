"""Run independent tasks serially, on local cores or on a Dask cluster."""

import operator
import sys
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from numbers import Integral
from typing import Any, Literal

# Pairs of a task's position and its result, in the order that the tasks finish.
_Finished = Generator[tuple[int, Any]]

_SECONDS_BEFORE_BAR = 2.0
_SEND_ATTEMPTS = 3
_PART_CELLS = 2**18  # of a matrix, which then stay in a core's own cache
_inside_task = ContextVar("inside_task", default=False)
_column_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("column_pool", default=None)


@dataclass(frozen=True)
class Workers:
    """How to run a batch of tasks: the caller's `n_jobs` and `progress`.

    Parameters
    ----------
    n_jobs : int, optional
        1 is always serial. Any other value uses the open ``dask.distributed.Client`` if there is one.
        Without a client it is the number of local cores, as in joblib: -1 means all, and None means one
        unless ``joblib.parallel_config`` sets another number.
    progress : bool, optional
        Whether to show a bar. None shows one on long work in a terminal or notebook.
    local : bool
        Stay in this process, for data that cannot be sent elsewhere.
    """

    n_jobs: int | None = None
    progress: bool | None = None
    local: bool = False

    def __post_init__(self) -> None:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise ValueError(f"n_jobs must be None or an integer other than 0, not {self.n_jobs!r}.")
        if self.progress not in (None, True, False):
            raise ValueError(f"progress must be True, False or None, not {self.progress!r}.")

    def map[Shared, Task, Result](
        self,
        function: Callable[[Shared, Task], Result],
        shared: Shared,
        tasks: Sequence[Task],
        *,
        label: str,
        prefer: Literal["threads", "processes"] = "threads",
    ) -> list[Result]:
        """Return ``[function(shared, task) for task in tasks]``; `shared` reaches each Dask worker once.

        Prefer threads when `function` spends its time in kernels or BLAS, which release the GIL.
        A call made from inside a task runs serially and shows no bar.
        """
        if _inside_task.get():
            return [function(shared, task) for task in tasks]
        job = partial(_run_task, function, shared)
        with closing(self._start(job, tasks, prefer)) as finished:
            results = dict(self._with_bar(finished, len(tasks), label))
        return [results[place] for place in range(len(tasks))]

    def in_threads[Task, Result](
        self, function: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> Iterator[Result]:
        """``map(function, tasks)`` on local threads, for short tasks that release the GIL and use no BLAS."""
        if _inside_task.get() or (cores := min(self._cores(), len(tasks))) < 2:
            yield from map(function, tasks)
            return
        with ThreadPoolExecutor(cores) as pool:
            yield from pool.map(function, tasks)

    @contextmanager
    def sharing_columns(self, shape: tuple[int, ...]) -> Iterator[None]:
        """Give the cores to `over_columns` and not to BLAS, if a matrix of this `shape` is wide and large."""
        n, p = shape
        if p < n or n * p < 4 * _PART_CELLS or _inside_task.get() or (cores := self._cores()) < 2:
            yield
            return
        with ThreadPoolExecutor(cores) as pool, _blas().limit(limits=1):
            token = _column_pool.set(pool)
            try:
                yield
            finally:
                _column_pool.reset(token)

    def _start(self, job: Callable[[Any], Any], tasks: Sequence[Any], prefer: str) -> _Finished:
        if self.n_jobs != 1 and len(tasks) > 1:
            if not self.local and (client := _open_client()) is not None:
                return _on_cluster(job, tasks, client)
            if (cores := self._cores()) > 1:
                return _on_cores(job, tasks, cores, self._hints(prefer))
        return (pair for pair in enumerate(map(job, tasks)))

    def _cores(self) -> int:
        # Nobody can have configured joblib without importing it.
        if self.n_jobs is None and "joblib" not in sys.modules:
            return 1
        import joblib

        return joblib.effective_n_jobs(self.n_jobs)

    def _hints(self, prefer: str) -> dict[str, str]:
        """joblib refuses prefer="processes" beside require="sharedmem", whoever gave them.

        So a requirement comes with its own preference, and processes, joblib's default, are not asked for.
        """
        if self.local:
            return {"prefer": "threads", "require": "sharedmem"}
        return {"prefer": "threads"} if prefer == "threads" else {}

    def _with_bar(self, finished: Iterator[Any], total: int, label: str) -> Iterator[Any]:
        done = 0
        if not self.progress:
            watched = self.progress is None and _someone_is_watching()
            deadline = time.monotonic() + _SECONDS_BEFORE_BAR
            for item in finished:
                yield item
                done += 1
                if watched and time.monotonic() > deadline:
                    break
        if done < total:
            from tqdm import tqdm

            yield from tqdm(finished, desc=label, total=total, initial=done, leave=bool(self.progress))


def over_columns[Result](
    function: Callable[[slice], Result], shape: tuple[int, ...], least: int = 256
) -> Iterator[Result]:
    """`function` of each run of a matrix's columns, in order; on threads within `Workers.sharing_columns`."""
    step = max(least, _PART_CELLS // max(shape[0], 1))
    parts = [slice(first, first + step) for first in range(0, max(shape[1], 1), step)]
    pool = _column_pool.get() if len(parts) > 1 else None
    return map(function, parts) if pool is None else pool.map(function, parts)


@cache
def _blas() -> Any:
    """Finding the libraries takes milliseconds. numpy's and scipy's are loaded with this package."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _run_task[Shared, Task, Result](
    function: Callable[[Shared, Task], Result], shared: Shared, task: Task
) -> Result:
    token = _inside_task.set(True)
    try:
        return function(shared, task)
    finally:
        _inside_task.reset(token)


def _someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


def _on_cores(job: Callable[[Any], Any], tasks: Sequence[Any], cores: int, hint: dict[str, str]) -> _Finished:
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    # The "multiprocessing" backend can neither stream results nor send closures. Loky's processes do both.
    if not get_active_backend(**hint)[0].supports_return_generator:
        hint = {"backend": "loky"}
    with _blas().limit(limits=1):  # threads share this limit, so theirs only ever restore it
        calls = (delayed(_on_one_core)(job, task) for task in tasks)
        yield from enumerate(Parallel(cores, return_as="generator", **hint)(calls))


def _on_one_core[Task, Result](job: Callable[[Task], Result], task: Task) -> Result:
    """joblib gives each process all the BLAS threads that the environment names, and they would compete."""
    with _blas().limit(limits=1):
        return job(task)


def _open_client() -> Any:
    """The caller's Dask client. None inside a Dask task, where waiting on other tasks could deadlock."""
    if "distributed" not in sys.modules:
        return None
    from distributed import default_client, get_worker

    return None if _if_any(get_worker) is not None else _if_any(default_client)


def _if_any(find: Callable[[], Any]) -> Any:
    try:
        return find()
    except ValueError:
        return None


def _on_cluster(job: Callable[[Any], Any], tasks: Sequence[Any], client: Any) -> _Finished:
    """Dask reruns the tasks of a dead worker, but cancels them if the last copy of `job` died with it."""
    waiting = dict(enumerate(tasks))
    for attempts_left in reversed(range(_SEND_ATTEMPTS)):
        try:
            for place, result in _submit(job, waiting, client):
                del waiting[place]
                yield place, result
            return
        except CancelledError:
            if not attempts_left:
                raise


def _submit(job: Callable[[Any], Any], tasks: dict[int, Any], client: Any) -> _Finished:
    from dask import delayed
    from distributed import as_completed

    # Data can be sent only to a running worker, and an adaptive cluster starts one only for a task.
    first_task = client.submit(int, pure=False)
    first_task.result()
    [sent] = client.scatter([job], broadcast=True, hash=False)
    # A Dask array in a tuple is computed on the cluster, just before its task runs.
    arguments = [delayed(task, traverse=type(task) is tuple) for task in tasks.values()]
    futures = client.compute([delayed(operator.call)(sent, argument) for argument in arguments])
    places = dict(zip(futures, tasks, strict=True))
    try:
        for future in as_completed(futures):
            yield places[future], future.result()
    finally:
        client.cancel([*futures, sent, first_task])
