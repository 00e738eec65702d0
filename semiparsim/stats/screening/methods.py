"""The four screening methods, on arrays."""

from dataclasses import dataclass
from math import ceil, log
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from semiparsim._typing import BoolArray, FloatArray
from semiparsim.exceptions import check_choice
from semiparsim.limits import require_memory
from semiparsim.parallel import Workers
from semiparsim.stats.distance_conditioning import Conditioning
from semiparsim.stats.distance_scores import DistanceScorer, Variable
from semiparsim.stats.screening.candidates import Candidates
from semiparsim.stats.screening.iterated import iterated_scores
from semiparsim.stats.screening.linear import LinearScorer

METHODS = ("sis", "isis", "dc", "cdc")


@dataclass(frozen=True)
class CodedColumns:
    """A few finite columns; the `categorical` ones hold the codes of their levels."""

    values: FloatArray
    categorical: BoolArray

    @classmethod
    def numeric(cls, values: FloatArray) -> CodedColumns:
        """From a vector or matrix of numbers."""
        matrix = np.column_stack([values]).astype(float)
        return cls(matrix, np.zeros(matrix.shape[1], dtype=bool))

    def with_dummies(self) -> FloatArray:
        """The columns, with a dummy for each level in place of each categorical one."""
        pairs = zip(self.values.T, self.categorical, strict=True)
        return np.column_stack([self.values[:, :0], *(dummies(x) if coded else x for x, coded in pairs)])


def dummies(codes: FloatArray) -> FloatArray:
    """One column for each distinct code, with NaN in the rows that have none."""
    levels = np.unique(codes[~np.isnan(codes)])
    what = f"A factor with {len(levels):,} levels"
    require_memory(32 * len(codes) * len(levels), what, "Merge its rare levels, or leave it out.")
    return np.where(np.isnan(codes)[:, None], np.nan, codes[:, None] == levels)


def default_size(nobs: int) -> int:
    """The usual number of variables to keep, ceil(n / log n)."""
    return ceil(nobs / log(nobs))


def checked_method(method: str | None, size: int | None, bandwidth: object, *, conditional: bool) -> str:
    """The method to use, after refusing options that it would ignore."""
    if method is None:
        method = "cdc" if conditional else "dc"
    check_choice("method", method, METHODS)
    if method == "cdc" and not conditional:
        raise ValueError("method='cdc' needs given, the variables to condition on. Without them, use 'dc'.")
    if method == "dc" and conditional:
        raise ValueError("method='dc' ignores given. Use 'cdc' to condition on it.")
    if method != "cdc" and bandwidth is not None:
        raise ValueError(f"method={method!r} ignores bandwidth, which only 'cdc' uses.")
    if size is not None and (isinstance(size, bool) or not isinstance(size, Integral) or size < 1):
        raise ValueError(f"size must be a positive integer, not {size!r}.")
    return method


@dataclass(frozen=True)
class Problem:
    """What to screen. `outcome`, `given` and `weights` have only the rows that `candidates` uses."""

    outcome: CodedColumns
    candidates: Candidates
    given: CodedColumns  # may have no columns
    weights: FloatArray

    def solve(
        self, method: str, size: int, bandwidth: ArrayLike | None, workers: Workers
    ) -> tuple[FloatArray, FloatArray | None]:
        """The score of each variable, and the bandwidth if the method has one."""
        outcome = self.outcome.with_dummies()
        if method == "sis":
            linear = LinearScorer(outcome, self.weights, self.given.with_dummies())
            return self.candidates.scores(linear, workers), None
        if method == "isis":
            controls = self.given.with_dummies()
            return iterated_scores(outcome, self.candidates, self.weights, controls, size, workers), None
        conditioning = None
        if method == "cdc":
            conditioning = Conditioning.on(self.given.values, self.weights, bandwidth, self.given.categorical)
        is_factor = self.outcome.categorical.tolist() == [True]
        variable = Variable.of_group(outcome, self.weights) if is_factor else Variable.of(outcome)
        scores = self.candidates.scores(DistanceScorer(variable, self.weights, conditioning), workers)
        return scores, conditioning.bandwidth if conditioning else None
