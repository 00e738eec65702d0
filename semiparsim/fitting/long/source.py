"""Where the rows of long data come from: parts that are each in memory, and a sample of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.inputs import Inputs
from semiparsim.identification.absorbed import find_span_within
from semiparsim.identification.aliasing import find_span
from semiparsim.parallel import Workers
from semiparsim.stats.absorption import Projector
from semiparsim.stats.pooling import sum_by
from semiparsim.stats.row_order import drawn

Sums = dict[str, Any]  # numbers, arrays, lists and `ByCluster`s, which all add up over the parts
WITNESSES = 20  # rows that a sample needs of each rare value
SAMPLING_ROUNDS = 6  # since the rows that break one tie may leave another
_MOST_PARTS = 8


@dataclass(frozen=True)
class Absorption:
    """The fixed effects of some rows."""

    codes: IntArray  # (K, n)
    values: FloatArray  # each row's sum of effects, on the standard scale
    leverage: FloatArray  # see `Covariance.crossing`
    slopes: FloatArray | None = None  # of the design on the dummies, with a row for each level

    def __getitem__(self, rows: Any) -> Absorption:
        return Absorption(self.codes[:, rows], self.values[rows], self.leverage[rows], self.slopes)


@dataclass(frozen=True)
class Part:
    """Some rows, with every column of the design."""

    endog: FloatArray
    exog: FloatArray
    weights: FloatArray  # with a mean of 1 over all parts
    offset: FloatArray | None
    clusters: IntArray | None  # codes that all parts share
    sampling: FloatArray | None = None  # (n, s): each row's terms in some averages
    absorption: Absorption | None = None

    def __getitem__(self, rows: Any) -> Part:
        return replace(self, **{name: each[rows] for name, each in vars(self).items() if each is not None})


class Source(ABC):
    """All the rows. The defaults suit those without fixed effects or a second clustering."""

    level = 0.0  # the mean of the fixed effects, which belongs to the link

    @property
    @abstractmethod
    def nobs(self) -> int:
        """How many they are."""

    @property
    @abstractmethod
    def clusters(self) -> int:
        """The number of clusters, or 0."""

    @property
    @abstractmethod
    def is_weighted(self) -> bool:
        """Whether their weights differ."""

    @abstractmethod
    def total(self, function: Callable[[Any, Part], Sums], shared: Any) -> Sums:
        """The sum of ``function(shared, part)`` over the parts."""

    @property
    def projector(self) -> Projector:
        """Of the fixed effects."""
        return Projector()

    def at(self, point: Any) -> Self:
        """With the fixed effects that are best at this `Point`."""
        return self

    def other_ways(self) -> Sequence[Source]:
        """The same rows under each but the first of `Covariance.ways`."""
        return ()


@dataclass(frozen=True)
class ByCluster:
    """A row of sums for each of some clusters."""

    codes: IntArray  # sorted
    sums: FloatArray

    def __add__(self, other: ByCluster) -> ByCluster:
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
class InMemory(Source):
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
        return self._total(function, shared, None)

    def other_ways(self) -> Sequence[Source]:
        ways = self.inputs.covariance.ways()[1:]
        return [replace(self, inputs=replace(self.inputs, covariance=way)) for way in ways]

    def _total(
        self, function: Callable[[Any, Part], Sums], shared: Any, absorption: Absorption | None
    ) -> Sums:
        inputs, covariance, factors = self.inputs, self.inputs.covariance, self.inputs.baseline.factors
        clusters = covariance.groups[0] if covariance.groups else None
        whole = Part(
            inputs.endog, inputs.exog, inputs.weights, inputs.baseline.offset, clusters, None, absorption
        )
        # Each part has sums for all clusters and levels, and lags must not be cut.
        sums = max(self.clusters, 0 if factors is None else sum(factors.sizes))
        count = 1 if covariance.kind == "HAC" or 2 * sums > self.nobs else 2
        size = -(-self.nobs // (_MOST_PARTS if count > 1 and 16 * _MOST_PARTS * sums < self.nobs else count))
        parts = [whole[first : first + size] for first in range(0, self.nobs, size)]
        return added(self.workers.in_threads(lambda part: function(shared, part), parts))

    def sample(self, size: int) -> Inputs | None:
        """About `size` random rows, and some for each rare value. None if no such rows stand for all.

        With fixed effects it has whole units, within which no column may be aliased.
        """
        inputs, columns = self.inputs, np.flatnonzero(self.inputs.usable[: self.inputs.width])
        units = None if inputs.baseline.factors is None else inputs.units(size)
        rng = np.random.default_rng(0)
        rows = drawn(inputs.order, size, rng) if units is None else inputs.some_rows(size)
        for _ in range(SAMPLING_ROUNDS):
            few = self._take(rows)
            rare = witnesses(near_ties(few, columns), inputs.endog, inputs.exog, inputs.order)
            found = np.concatenate([rows[:0], *rare])
            if np.isin(found, rows).all():
                factors = few.baseline.factors
                return None if factors and find_span_within(few.exog, columns, factors).aliased else few
            rows = np.union1d(rows, found if units is None else np.flatnonzero(np.isin(units, units[found])))
        return None

    def _take(self, rows: IntArray) -> Inputs:
        few = self.inputs.take(rows)
        factors = few.baseline.factors
        return replace(few, baseline=replace(few.baseline, factors=factors and factors.compacted()))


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


def witnesses(ties: Sequence[Tie], endog: FloatArray, exog: FloatArray, order: IntArray) -> list[IntArray]:
    """For each tie, up to `WITNESSES` rows that break it, spread over all that do in this `order`."""
    found: list[IntArray] = []
    for tie in ties:
        values = sum((exog[:, j] * each for j, each in zip(tie.columns, tie.weights, strict=True)), 0 * endog)
        values = values if len(tie.columns) else endog
        rows = order[((values < tie.low) | (values > tie.high))[order]]
        found.append(rows[:: max(1, len(rows) // WITNESSES)][:WITNESSES])
    return found
