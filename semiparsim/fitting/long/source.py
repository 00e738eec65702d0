"""Where the rows of long data come from: parts that are each in memory, and a sample of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.inputs import Inputs
from semiparsim.identification.aliasing import find_span
from semiparsim.inference.covariance import sum_by
from semiparsim.parallel import Workers

Sums = dict[str, Any]  # numbers, arrays, lists and `ByCluster`s, which all add up over the parts
WITNESSES = 20  # rows that a sample needs of each rare value
SAMPLING_ROUNDS = 6  # since the rows that break one tie may leave another
_MOST_PARTS = 8


@dataclass(frozen=True)
class Part:
    """Some rows, with every column of the design."""

    endog: FloatArray
    exog: FloatArray
    weights: FloatArray  # with a mean of 1 over all parts
    offset: FloatArray | None
    clusters: IntArray | None  # codes that all parts share
    sampling: FloatArray | None = None  # (n, s): each row's terms in some averages

    def __getitem__(self, rows: Any) -> "Part":
        return replace(self, **{name: each[rows] for name, each in vars(self).items() if each is not None})


class Source(Protocol):
    """All the rows."""

    @property
    def nobs(self) -> int:
        """How many they are."""

    @property
    def clusters(self) -> int:
        """The number of clusters, or 0."""

    @property
    def is_weighted(self) -> bool:
        """Whether their weights differ."""

    def total(self, function: Callable[[Any, Part], Sums], shared: Any) -> Sums:
        """The sum of ``function(shared, part)`` over the parts."""


@dataclass(frozen=True)
class ByCluster:
    """A row of sums for each of some clusters."""

    codes: IntArray  # sorted
    sums: FloatArray

    def __add__(self, other: "ByCluster") -> "ByCluster":
        if np.array_equal(self.codes, other.codes):
            return ByCluster(self.codes, self.sums + other.sums)
        codes, places = np.unique(np.concatenate([self.codes, other.codes]), return_inverse=True)
        return ByCluster(codes, sum_by(places, np.vstack([self.sums, other.sums])))


def added(each: Iterable[Sums]) -> Sums:
    """The sum of each entry. A part may lack some, or all."""
    total: Sums = {}
    for sums in each:
        total |= {name: total[name] + value if name in total else value for name, value in sums.items()}
    return total


@dataclass(frozen=True)
class InMemory:
    """The rows of `inputs`, in parts that do not depend on the number of cores."""

    inputs: Inputs
    workers: Workers

    @property
    def nobs(self) -> int:
        return len(self.inputs.endog)

    @property
    def clusters(self) -> int:
        return int(self.inputs.covariance.degrees_of_freedom) + 1 if self.inputs.covariance.groups else 0

    @property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.inputs.weights) > 0)

    def total(self, function: Callable[[Any, Part], Sums], shared: Any) -> Sums:
        inputs, groups = self.inputs, self.inputs.covariance.groups
        whole = Part(inputs.endog, inputs.exog, inputs.weights, inputs.baseline.offset, *(groups or [None]))
        count = _MOST_PARTS if 16 * _MOST_PARTS * self.clusters < self.nobs else 2  # each has all clusters
        size = -(-self.nobs // count)
        parts = [whole[first : first + size] for first in range(0, self.nobs, size)]
        return added(self.workers.in_threads(lambda part: function(shared, part), parts))

    def sample(self, size: int) -> Inputs | None:
        """`size` random rows, and some for each rare value. None if no such rows stand for all."""
        inputs = self.inputs
        rows: IntArray = np.sort(np.random.default_rng(0).choice(self.nobs, size, replace=False))
        few = self._take(rows)
        for _ in range(SAMPLING_ROUNDS):
            found = witnesses(
                near_ties(few, np.flatnonzero(few.usable[: few.width])), inputs.endog, inputs.exog
            )
            if len(wider := np.union1d(rows, np.concatenate([rows[:0], *found]))) == len(rows):
                break
            rows, few = wider, self._take(wider)
        else:
            return None
        return few

    def _take(self, rows: IntArray) -> Inputs:
        inputs = self.inputs
        return replace(
            inputs,
            endog=inputs.endog[rows],
            exog=inputs.exog[rows],
            weights=inputs.weights[rows] / inputs.weights[rows].mean(),
            covariance=inputs.covariance.take(rows),
            baseline=inputs.baseline.take(rows),
        )


@dataclass(frozen=True)
class Tie:
    """A value that a sum of columns, or else the outcome, has in nearly all rows of a sample."""

    columns: IntArray
    weights: FloatArray
    low: float
    high: float


def near_ties(sample: Inputs, columns: IntArray) -> list[Tie]:
    """What `sample` cannot estimate: what hardly varies, and aliased `columns`.

    That may be the outcome, a column, or the sum of a factor's dummies, if its reference level is rare.
    """
    exog, ties = sample.exog, []
    for own in [
        columns[:0],
        *columns[:, None],
        *(term.columns for term in sample.terms if len(term.columns) > 1),
    ]:
        values = exog[:, own].sum(axis=1) if len(own) else sample.endog
        usual = float(np.median(values[: 2 * WITNESSES + 1]))
        if np.count_nonzero(values != usual) < WITNESSES:
            ties.append(Tie(own, np.ones(len(own)), usual, usual))
    for j, equal in find_span(exog, columns).aliased.items():
        if len(equal.parents):
            own, weights = np.append(equal.parents, j), np.append(-equal.weights, 1)
            values = exog[:, own] @ weights
            slack = 100 * np.ptp(values) + 1e-9 * np.abs(exog[:, own]).max(axis=0) @ np.abs(weights)
            ties.append(Tie(own, weights, values[0] - slack, values[0] + slack))
    return ties


def witnesses(ties: Sequence[Tie], endog: FloatArray, exog: FloatArray) -> list[IntArray]:
    """For each tie, up to `WITNESSES` rows that break it, spread over all that do."""
    found: list[IntArray] = []
    for tie in ties:
        values = sum((exog[:, j] * each for j, each in zip(tie.columns, tie.weights, strict=True)), 0 * endog)
        values = values if len(tie.columns) else endog
        rows = np.flatnonzero((values < tie.low) | (values > tie.high))
        found.append(rows[:: max(1, len(rows) // WITNESSES)][:WITNESSES])
    return found
