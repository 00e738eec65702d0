"""The default method's inputs on a standard scale, so that nothing it does depends on units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.fitting.baseline import Baseline
from semiparsim.inference.covariance import Covariance
from semiparsim.losses.loss import Loss
from semiparsim.stats.blocks import as_run
from semiparsim.terms.index import RIDGE, Index, Shape, straight_link
from semiparsim.terms.linear import Linear
from semiparsim.terms.term import Block, Terms


@dataclass(frozen=True)
class Problem:
    """A loss and recoded columns."""

    loss: Loss
    covariance: Covariance
    x: FloatArray
    outside: IntArray  # the columns outside the link
    inside: IntArray  # the columns that the index may use
    forced: IntArray  # those of them that are never dropped or shrunk
    groups: IntArray  # for each column, the first one of its term; a term is selected whole
    discrete: BoolArray
    shape: Shape
    baseline: Baseline = Baseline()  # noqa: RUF009 (it is frozen)
    blocks: Sequence[Block] = ()

    @cached_property
    def baseline_terms(self) -> Terms:
        """The offset and the fixed effects, if there are any."""
        return self.baseline.terms(self.loss)

    @cached_property
    def group_sizes(self) -> IntArray:
        """The number of columns in each column's term."""
        return np.bincount(self.groups)[self.groups]

    @cached_property
    def optional(self) -> IntArray:
        """The columns that selection may drop."""
        return self.inside[~np.isin(self.inside, self.forced)]

    @property
    def has_known_variance(self) -> bool:
        """Independent binary outcomes do. Their residuals would take a rare event's signal for noise."""
        return self.loss.is_binary and not self.covariance.groups and not self.covariance.maxlags

    def variances(self, weights: FloatArray, residuals: FloatArray) -> FloatArray:
        """The robust variance of ``residuals @ weights``, for each column of `weights`."""
        deviations = np.sqrt(self.loss.weights) if self.has_known_variance else residuals
        pooled = self.covariance.pool(weights * deviations[:, None])
        return np.einsum("ij,ij->j", pooled, pooled)

    def take(self, columns: IntArray) -> FloatArray:
        """The given columns, without a copy if they are adjacent."""
        return self.x[:, as_run(columns)]

    def on_rows(self, rows: IntArray) -> Problem:
        """The same columns and scales, on some rows. A rare column may separate there, so it gets a ridge."""
        loss = replace(self.loss, y=self.loss.y[rows], weights=self.loss.weights[rows])
        return replace(
            self,
            loss=loss,
            covariance=self.covariance.take(rows),
            x=np.asfortranarray(self.x[rows]),
            shape=replace(self.shape, ridge=RIDGE * (not loss.family.is_linear)),
            baseline=self.baseline.take(rows),
        )

    def whole(self, columns: IntArray) -> IntArray:
        """`columns` with the rest of their terms, and the forced ones."""
        chosen = np.zeros(len(self.groups), dtype=bool)
        chosen[self.groups[columns]] = chosen[self.groups[self.forced]] = True
        return self.inside[chosen[self.groups[self.inside]]]

    def constant(self) -> Terms:
        """The terms of the best constant predictor, with the baseline's."""
        none, line = self.inside[:0], straight_link(self.loss.level)
        index = Index(self.take(none), none, self.discrete[none], np.zeros(0), line, self.shape, self.loss)
        beside = [
            (np.searchsorted(self.outside, own), each) for own, each in self.blocks if own[0] in self.outside
        ]
        return (
            Linear(self.take(self.outside), np.zeros(len(self.outside)), beside),
            *self.baseline_terms,
            index,
        )

    def with_index(self, terms: Terms, columns: IntArray, coefficients: FloatArray, **changes: Any) -> Terms:
        """`terms` with the index on other `columns`. There is one of `coefficients` for every column."""
        index = replace(
            cast(Index, terms[-1]),
            x=self.take(columns),
            columns=columns,
            blocks=[block for block in self.blocks if block[0][0] in columns],
            discrete=self.discrete[columns],
            coefficients=coefficients[columns],
            **changes,
        )
        return *terms[:-1], index
