"""Run a pilot on the columns that pass a screen, by request or because the sample is too wide."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.parallel import Workers
from semiparsim.pilots.copula import CopulaScore
from semiparsim.pilots.protocol import Pilot, PilotRun
from semiparsim.pilots.registry import resolve_pilot
from semiparsim.pilots.run import is_named, on_columns, run_unscreened
from semiparsim.pilots.second_order import SecondOrder
from semiparsim.sample import Sample
from semiparsim.stats.inputs import finite_array
from semiparsim.stats.screening.candidates import Candidates
from semiparsim.stats.screening.methods import CodedColumns, Problem, checked_method, default_size

_TIED = 1e-10
_MAX_COLUMNS = 2_000
_COPULA_START_COLUMNS = 100  # its cost grows with the square of this


@dataclass(frozen=True, eq=False)
class Screened:
    """Run `pilot` on the columns that score best in a screen, and give the others zero.

    The default fit looks at every column again after the pilot, so one that the screen missed can come back.

    Parameters
    ----------
    pilot : str or Pilot
        The pilot to run on the columns kept.
    method : {"sis", "isis", "dc", "cdc"}, optional
        As in `semiparsim.screen`, with the sampling weights: "cdc" if there is `given`, otherwise "dc".
    given : str, list of str or array_like, optional
        What to condition on: columns of the model, which the pilot then always sees, or a value or row of
        values for each row of the data.
    size : int, optional
        How many columns to keep, besides `given`. The default is ceil(n / log n). Columns that tie for the
        last place are kept or dropped together, so that their order does not matter.
    bandwidth : float or array_like, optional
        For "cdc", the kernel's standard deviation in the units of `given`.
    """

    pilot: str | Pilot = "copula"
    method: str | None = None
    given: Any = None
    size: int | None = None
    bandwidth: ArrayLike | None = None

    def __post_init__(self) -> None:
        resolve_pilot(self.pilot)
        self._method()

    def estimate(self, sample: Sample) -> FloatArray:
        """The inner pilot's direction, with zeros for the columns that were screened out."""
        return self.inspect(sample).direction

    def start(self, sample: Sample) -> FloatArray:
        """The same from the inner pilot's quick start."""
        return run_pilot(self, sample, as_start=True, workers=Workers()).direction

    def inspect(self, sample: Sample) -> PilotRun:
        """The `direction`, the number of columns kept (`screened_to`) and the inner pilot's `details`."""
        return run_pilot(self, sample, as_start=False, workers=Workers())

    def columns(self, sample: Sample, workers: Workers | None = None) -> IntArray:
        """The sorted positions of the columns that the inner pilot sees."""
        n, p = sample.exog.shape
        given = self._given_values(sample)
        is_given = _equal_to_any(sample.exog, given)
        others = np.flatnonzero(~is_given)
        size = self.size or default_size(n)
        if size >= len(others):
            return np.arange(p)
        candidates = Candidates(sample.exog, others, np.arange(len(others) + 1))
        problem = Problem(
            CodedColumns.numeric(sample.endog), candidates, CodedColumns.numeric(given), sample.weights
        )
        scores, _ = problem.solve(self._method(), size, self.bandwidth, workers or Workers())
        return np.union1d(others[_best(scores, size)], np.flatnonzero(is_given))

    def _method(self) -> str:
        return checked_method(self.method, self.size, self.bandwidth, conditional=self.given is not None)

    def _given_values(self, sample: Sample) -> FloatArray:
        n = len(sample.endog)
        if self.given is None:
            return np.empty((n, 0))
        if np.shape(self.given)[:1] != (n,):
            raise ValueError(
                f"given must have a value for each of the sample's {n:,} rows. "
                "Names of columns work only through a model's fit or fit_pilot."
            )
        return finite_array(self.given, "given", ndim=(1, 2)).reshape(n, -1)


def run_pilot(pilot: str | Pilot, sample: Sample, *, as_start: bool, workers: Workers) -> PilotRun:
    """Run `pilot`, after a screen if the sample is too wide for it.

    With `as_start`, a rough direction is enough: the named pilots see a limited number of rows,
    skip their cross-validation, and may give zeros.
    """
    pilot = resolve_pilot(pilot)
    screen = pilot if isinstance(pilot, Screened) else _automatic_screen(pilot, sample, as_start)
    if screen is None:
        return run_unscreened(pilot, sample, as_start)
    columns = screen.columns(sample, workers)
    run = on_columns(
        lambda narrow: run_pilot(screen.pilot, narrow, as_start=as_start, workers=workers), sample, columns
    )
    return replace(run, screened_to=run.screened_to or len(columns))


def _automatic_screen(pilot: Pilot, sample: Sample, as_start: bool) -> Screened | None:
    # A correlation screen would drop the very columns that the second-order pilot looks for.
    if not is_named(pilot) or isinstance(pilot, SecondOrder):
        return None
    n, p = sample.exog.shape
    limit = _COPULA_START_COLUMNS if as_start and isinstance(pilot, CopulaScore) else _MAX_COLUMNS
    return Screened(pilot, method="sis", size=min(n, limit // 2)) if p > limit else None


def _equal_to_any(x: FloatArray, given: FloatArray) -> BoolArray:
    equal = np.zeros(x.shape[1], dtype=bool)
    for column in given.T:
        for j in np.flatnonzero((x[:32] == column[:32, None]).all(axis=0)):
            equal[j] |= np.array_equal(x[:, j], column)
    return equal


def _best(scores: FloatArray, size: int) -> BoolArray:
    """The top `size`, with ties for the last place unless they would more than double the number."""
    last = np.partition(scores, -size)[-size]
    with_ties, without = scores >= last - _TIED, scores > last + _TIED
    return without if with_ties.sum() > 2 * size and without.any() else with_ties
