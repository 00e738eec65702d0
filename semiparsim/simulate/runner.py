"""Monte Carlo studies."""

import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from semiparsim.parallel import Workers
from semiparsim.pilots.options import check_count
from semiparsim.simulate.design import Design, Draw
from semiparsim.simulate.estimators import Answer, SingleIndex
from semiparsim.simulate.measures import measure
from semiparsim.simulate.truth import Truth

Estimator = Callable[[Draw], Any]
Trial = Callable[[Any, str, int, np.random.Generator], list[Any]]


def monte_carlo(
    designs: Any,
    estimators: Mapping[str, Estimator] | None = None,
    *,
    replications: int = 200,
    random_state: int = 0,
    record_failures: bool = False,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Run estimators on the same simulated data sets, and measure each against the truth.

    Parameters
    ----------
    designs : design, list of designs, or dict from label to design
        A design is a name, a `Design`, or any object with ``name``, ``truth`` and ``draw(rng)``.
    estimators : dict from label to callable, optional
        Each takes a `Draw` and returns an `Answer`, or just a direction. By default, ``SingleIndex()``.
    replications : int
        Data sets per design.
    random_state : int
        A data set depends only on this, the design's label and the replication's number.
    record_failures : bool
        Put an estimator's exception in the column ``failure`` and go on. Otherwise it is raised.
    n_jobs : int, optional
        The number of processes; -1 means one per core. An open Dask client takes the work unless this is 1.
    progress : bool, optional
        Whether to show a bar. None shows one on long work in a terminal or notebook.

    Returns
    -------
    DataFrame
        One row per design, replication and estimator. :doc:`/simulate` describes the columns.
    """
    estimators = {"default": SingleIndex()} if estimators is None else estimators
    if not isinstance(estimators, Mapping) or not estimators or not all(map(callable, estimators.values())):
        raise TypeError("estimators must be a dict from labels to functions of a Draw.")
    labelled = _labelled(designs)
    cases = [(label, (design, design.truth)) for label, design in labelled.items()]
    trial = partial(_trial, estimators, record_failures)
    return pd.DataFrame(replicate(trial, cases, replications, random_state, Workers(n_jobs, progress)))


def replicate(
    trial: Trial, cases: Sequence[tuple[str, Any]], replications: int, random_state: int, workers: Workers
) -> list[Any]:
    """The rows of ``trial(case, label, number, rng)`` for each labelled case and each replication."""
    check_count("replications", replications, 1)
    check_count("random_state", random_state, 0)
    tasks = list(product(range(len(cases)), range(replications)))
    study = trial, cases, random_state
    batches = workers.map(_run_trial, study, tasks, label="Replications", prefer="processes")
    return [row for batch in batches for row in batch]


def _run_trial(study: tuple[Trial, Sequence[tuple[str, Any]], int], task: tuple[int, int]) -> list[Any]:
    (trial, cases, random_state), (place, number) = study, task
    label, case = cases[place]
    rng = np.random.default_rng([random_state, zlib.crc32(str(label).encode()), number])
    return trial(case, label, number, rng)


def _labelled(designs: Any) -> dict[str, Any]:
    def read(design: Any) -> Any:
        return Design.from_name(design) if isinstance(design, str) else design

    if isinstance(designs, Mapping):
        return {label: read(design) for label, design in designs.items()}
    given = designs if isinstance(designs, Iterable) and not isinstance(designs, str) else [designs]
    labelled = {}
    for design in given:
        label = design if isinstance(design, str) else design.name
        if label in labelled:
            raise ValueError(f"Two designs are called {label!r}. Pass a dict to give them different labels.")
        labelled[label] = read(design)
    return labelled


def _trial(
    estimators: Mapping[str, Estimator], record_failures: bool, case: Any, label: str, number: int, rng: Any
) -> list[Any]:
    design, truth = case
    data, fresh = _read_only(design.draw(rng)), cache(lambda: _read_only(design.draw(rng)))
    rows = []
    for name, estimator in estimators.items():
        row: dict[str, Any] = {"design": label, "estimator": name, "replication": number}
        try:
            row |= _assess(estimator, data, truth, fresh)
            failure = None
        except Exception as error:
            if not record_failures:
                error.add_note(f"In estimator {name!r}, design {label!r}, replication {number}.")
                raise
            failure = f"{type(error).__name__}: {error}"
        rows.append(row | {"failure": failure} if record_failures else row)
    return rows


def _assess(estimator: Estimator, data: Draw, truth: Truth, fresh: Callable[[], Draw]) -> dict[str, float]:
    start = time.perf_counter()
    answer = estimator(data)
    seconds = time.perf_counter() - start
    measures = measure(answer if isinstance(answer, Answer) else Answer(answer), truth, fresh)
    return measures | {"seconds": seconds}


def _read_only(data: Draw) -> Draw:
    """So that no estimator changes what the next one sees."""
    views = {name: value.view() for name, value in vars(data).items() if isinstance(value, np.ndarray)}
    for view in views.values():
        view.flags.writeable = False
    return Draw(**vars(data) | views)
