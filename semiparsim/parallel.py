"""Run independent tasks serially, on local cores or on a Dask cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    """How to run a batch of tasks: the caller's `n_jobs` and `progress`."""

    n_jobs: int | None = None
    progress: bool | None = None

    def map(
        self,
        function: Callable[[Shared, Task], Result],
        shared: Shared,
        tasks: Sequence[Task],
        *,
        label: str,
        prefer: Literal["threads", "processes"] = "threads",
    ) -> list[Result]:
        """Return ``[function(shared, task) for task in tasks]``; `shared` reaches each worker once."""
        return [function(shared, task) for task in tasks]
