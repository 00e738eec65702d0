"""Run a pilot on as many rows as it needs, and check its answer."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.exceptions import ColumnError
from semiparsim.pilots.protocol import Pilot, PilotRun
from semiparsim.pilots.registry import NAMED
from semiparsim.sample import Sample
from semiparsim.stats.row_order import drawn

_START_ROWS = 2_000


def is_named(pilot: Pilot) -> bool:
    """Whether it has a name. Only those are known to work on any rows and columns; a subclass is not."""
    return type(pilot) in NAMED.values()


def run_unscreened(pilot: Pilot, sample: Sample, as_start: bool) -> PilotRun:
    """Run `pilot` on all columns. See `run_pilot` for `as_start`."""
    if as_start and is_named(pilot):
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
    if sample.order is not None:  # shuffling all of long data would cost as much as the fit
        sample = sample.take_rows(drawn(sample.order, _START_ROWS, sample.rng))
    few = sample.take_rows(sample.shuffled_rows()[:_START_ROWS])
    varying = np.flatnonzero(np.ptp(few.exog, axis=0) > 0)
    if len(varying) == 0 or np.ptp(few.endog) == 0:
        return PilotRun(np.zeros(sample.exog.shape[1]), name)
    return on_columns(run, few, varying)


def on_columns(run: Callable[[Sample], PilotRun], sample: Sample, columns: IntArray) -> PilotRun:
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
    except TypeError, ValueError:
        raise ValueError(f"{problem}, but its {type(answer).__name__} is not of real numbers.") from None
    if direction.shape != (p,):
        raise ValueError(f"{problem}, but returned shape {direction.shape}.")
    if not np.isfinite(direction).all():
        raise ValueError(f"{problem}, but returned NaN or infinite values.")
    return direction / (np.abs(direction).max() or 1)  # its scale is arbitrary, and may be extreme
