"""A Dask DataFrame as the source of the passes that long data in memory also take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import IntArray
from semiparsim.fitting.inputs import Inputs
from semiparsim.fitting.long.source import Part, Source, Sums, added
from semiparsim.frames.lazy import reduced
from semiparsim.frames.table import Table
from semiparsim.partitioned.reading import Fitted, Reader
from semiparsim.partitioned.sampling import PLACE_BITS


@dataclass(frozen=True)
class Parts:
    """Turns rows of the frame into `Part`s."""

    reader: Reader
    inputs: Inputs  # the sample's, without its rows
    mean_weight: float
    cluster: str | None
    labels: pd.Index | None  # of the clusters

    def of(self, fitted: Fitted) -> Part:
        """With the columns of the curves, but no clusters yet."""
        weights = fitted.rows.weights / self.mean_weight
        return Part(fitted.endog, self.inputs.widened(fitted.exog), weights, fitted.offset, None)

    def codes(self, chunk: pd.DataFrame, places: IntArray) -> IntArray | None:
        """The clusters of some rows of `chunk`."""
        if self.labels is None:
            return None
        return self.labels.get_indexer(Table.of(chunk)[str(self.cluster)].iloc[places])

    def summed(self, function: Callable[[Any, Part], Sums], shared: Any, chunk: pd.DataFrame) -> Sums:
        """`function` of the rows of `chunk` that the fit uses."""
        if (fitted := self.reader.fitted(chunk)) is None:
            return {}
        return function(
            shared, replace(self.of(fitted), clusters=self.codes(chunk, fitted.rows.table.rows.kept))
        )


@dataclass(frozen=True)
class OnDask(Source):
    """It reads every partition again in each pass."""

    frame: Any
    parts: Parts
    count: int

    @property
    def nobs(self) -> int:
        return self.count

    @property
    def clusters(self) -> int:
        return 0 if self.parts.labels is None else len(self.parts.labels)

    @property
    def is_weighted(self) -> bool:
        return self.parts.reader.weights is not None

    def total(self, function: Callable[[Any, Part], Sums], shared: Any) -> Sums:
        return self.over_chunks(partial(self.parts.summed, function, shared))

    def over_chunks(self, function: Callable[[pd.DataFrame], Sums]) -> Sums:
        """The sum of `function` over runs of the frame's rows."""
        return reduced(self.frame, partial(_over_chunks, self.parts.reader, function), added)


def without_rows(inputs: Inputs) -> Inputs:
    """All of `inputs` that says what the columns are."""
    none = np.zeros(0, dtype=np.intp)
    arrays = {name: getattr(inputs, name)[none] for name in ("endog", "exog", "weights")}
    return replace(
        inputs, **arrays, covariance=inputs.covariance.take(none), baseline=inputs.baseline.take(none)
    )


def read_clusters(
    frame: Any, name: str, reader: Reader | None, sample: pd.Index
) -> tuple[pd.Series, pd.Series]:
    """One label of each cluster, and the labels of the rows of the `sample`.

    Only the rows that `reader` keeps count. Without one, all do.
    """
    labels, own = reduced(frame, partial(_clusters, name, reader, sample.to_numpy()), _all_clusters)
    if labels.hasnans:
        raise ValueError(
            f"The cluster groups in {name!r} are missing for some of the fitted rows. Drop or fill them."
        )
    return labels.reset_index(drop=True), own.reindex(sample)


def _over_chunks(
    reader: Reader, function: Callable[[pd.DataFrame], Sums], partition: pd.DataFrame, _: int
) -> Sums:
    return added(function(chunk) for _, chunk in reader.chunks(partition))


def _clusters(
    name: str, reader: Reader | None, sample: np.ndarray, partition: pd.DataFrame, number: int
) -> tuple[pd.Series, pd.Series]:
    column, own = (
        partition.iloc[:, list(map(str, partition.columns)).index(name)],
        sample[sample >> PLACE_BITS == number],
    )
    labels = column.iloc[own - (number << PLACE_BITS)].set_axis(own)
    if reader is not None:
        found = ((first, reader.fitted(chunk)) for first, chunk in reader.chunks(partition))
        column = column.iloc[
            np.concatenate([own[:0], *(first + each.rows.table.rows.kept for first, each in found if each)])
        ]
    return column.drop_duplicates(), labels


def _all_clusters(parts: Sequence[tuple[pd.Series, pd.Series]]) -> tuple[pd.Series, pd.Series]:
    labels, own = (
        pd.concat([each for each in side if len(each)] or side[:1]) for side in zip(*parts, strict=True)
    )
    return labels.drop_duplicates(), own
