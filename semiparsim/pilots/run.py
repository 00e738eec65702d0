"""Run a pilot on as much of the sample as it needs, and check its answer."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.exceptions import ColumnError
from semiparsim.parallel import Workers
from semiparsim.pilots.copula import CopulaScore
from semiparsim.pilots.protocol import Pilot, PilotRun
from semiparsim.pilots.registry import NAMED, resolve_pilot
from semiparsim.pilots.screened import Screened
from semiparsim.pilots.second_order import SecondOrder
from semiparsim.sample import Sample

_START_ROWS = 2_000
_MAX_COLUMNS = 2_000
_COPULA_START_COLUMNS = 100  # its cost grows with the square of this


def run_pilot(pilot: str | Pilot, sample: Sample, *, as_start: bool, workers: Workers) -> PilotRun:
    """Run `pilot`, after a screen if the sample is too wide for it.

    With `as_start`, a rough direction is enough: the named pilots see a limited number of rows,
    skip their cross-validation, and may give zeros.
    """
    pilot = resolve_pilot(pilot)
    screen = pilot if isinstance(pilot, Screened) else _automatic_screen(pilot, sample, as_start)
    if screen is None:
        return _run_unscreened(pilot, sample, as_start)
    columns = screen.columns(sample, workers)
    run = _on_columns(
        lambda narrow: run_pilot(screen.pilot, narrow, as_start=as_start, workers=workers), sample, columns
    )
    return replace(run, screened_to=run.screened_to or len(columns))


def _automatic_screen(pilot: Pilot, sample: Sample, as_start: bool) -> Screened | None:
    # A correlation screen would drop the very columns that the second-order pilot looks for.
    if not _is_named(pilot) or isinstance(pilot, SecondOrder):
        return None
    n, p = sample.exog.shape
    limit = _COPULA_START_COLUMNS if as_start and isinstance(pilot, CopulaScore) else _MAX_COLUMNS
    return Screened(pilot, method="sis", size=min(n, limit // 2)) if p > limit else None


def _is_named(pilot: Pilot) -> bool:
    """Only these are known to work on any rows and columns. A user's subclass is not."""
    return type(pilot) in NAMED.values()


def _run_unscreened(pilot: Pilot, sample: Sample, as_start: bool) -> PilotRun:
    if as_start and _is_named(pilot):
        return _start(pilot, sample)
    built_in = type(pilot).__module__.startswith("semiparsim.")
    details = pilot.inspect(sample) if built_in and hasattr(pilot, "inspect") else None
    direction = _checked(pilot.estimate(sample) if details is None else details.direction, pilot, sample)
    if not direction.any():
        raise ValueError(f"Pilot {type(pilot).__name__} returned only zeros, which give no direction.")
    return PilotRun(direction, type(pilot).__name__, details=details)


def _start(pilot: Pilot, sample: Sample) -> PilotRun:
    name, estimate = type(pilot).__name__, getattr(pilot, "start", pilot.estimate)

    def run(part: Sample) -> PilotRun:
        return PilotRun(_checked(estimate(part), pilot, part), name)

    if len(sample.endog) <= _START_ROWS:
        return run(sample)
    few = sample.take_rows(sample.shuffled_rows()[:_START_ROWS])
    varying = np.flatnonzero(np.ptp(few.exog, axis=0) > 0)
    if len(varying) == 0 or np.ptp(few.endog) == 0:
        return PilotRun(np.zeros(sample.exog.shape[1]), name)
    return _on_columns(run, few, varying)


def _on_columns(run: Callable[[Sample], PilotRun], sample: Sample, columns: IntArray) -> PilotRun:
    """Call `run` on some columns, and state its direction or error in terms of all of them."""
    try:
        narrow = run(sample.take_columns(columns))
    except ColumnError as error:
        raise ColumnError(columns[error.columns], error.message) from None
    direction = np.zeros(sample.exog.shape[1])
    direction[columns] = narrow.direction
    return replace(narrow, direction=direction)


def _checked(answer: Any, pilot: Pilot, sample: Sample) -> FloatArray:
    p = sample.exog.shape[1]
    problem = f"Pilot {type(pilot).__name__} must return {p} finite numbers, one per column of sample.exog"
    try:
        direction = np.asarray(answer).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise ValueError(f"{problem}, but its {type(answer).__name__} is not of real numbers.") from None
    if direction.shape != (p,):
        raise ValueError(f"{problem}, but returned shape {direction.shape}.")
    if not np.isfinite(direction).all():
        raise ValueError(f"{problem}, but returned NaN or infinite values.")
    return direction / (np.abs(direction).max() or 1)  # its scale is arbitrary, and may be extreme
