"""The columns to screen, read one block at a time so that they need not fit in memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil
from typing import Any

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.exceptions import ColumnError
from semiparsim.limits import require_memory
from semiparsim.parallel import Workers
from semiparsim.stats.distance_scores import DistanceScorer
from semiparsim.stats.screening.linear import LinearScorer

_MIN_BLOCKS = 16  # so that the work divides evenly and the bar moves
_MAX_BLOCK_CELLS = 2**23
_MAX_CHUNK_CELLS = 2**24
_COPIES_OF_A_BLOCK = 6
_SCAN_WIDTH = 4096

# Each scores `columns` one by one, best `width` at a time, or a `group` of them together.
Scorer = LinearScorer | DistanceScorer


@dataclass(frozen=True)
class Candidates:
    """Variables made of the columns of `values`: variable j has ``columns[bounds[j] : bounds[j + 1]]``."""

    values: Any  # (n, p) of a real dtype: an ndarray, a memory map or a Dask array
    columns: IntArray
    bounds: IntArray
    rows: BoolArray | None = None  # the rows to use; None for all

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def is_lazy(self) -> bool:
        """Whether `values` is a Dask array."""
        return not isinstance(self.values, np.ndarray)

    def read(self, variables: IntArray) -> list[FloatArray]:
        """The columns of each of `variables`."""
        parts = [self.columns[self.bounds[j] : self.bounds[j + 1]] for j in variables]
        if not parts:
            return []
        columns = np.concatenate(parts)
        values = _finite_floats(np.asarray(self.values[:, columns]), columns, self.rows)
        return np.split(values, np.cumsum([len(part) for part in parts])[:-1], axis=1)

    def scores(self, scorer: Scorer, workers: Workers) -> FloatArray:
        """The score of every variable."""
        return np.concatenate(self._map(_score_block, scorer, scorer.width, workers, "Screening"))

    def incomplete_rows(self, workers: Workers) -> BoolArray:
        """The rows with NaN in any candidate."""
        return np.any(self._map(_rows_with_nan, None, _SCAN_WIDTH, workers, "Finding missing values"), axis=0)

    def _map(
        self, function: Callable[..., Any], tool: Any, width: int, workers: Workers, label: str
    ) -> list[Any]:
        tasks = []
        for bounds in self._blocks(width):
            columns = self.columns[bounds[0] : bounds[-1]]
            lazy_block = _take(self.values, columns) if self.is_lazy else None
            tasks.append((lazy_block, columns, bounds - bounds[0]))
        shared = function, tool, None if self.is_lazy else self.values, self.rows
        # Sending a memory map elsewhere would load all of it.
        workers = replace(workers, local=isinstance(self.values, np.memmap))
        return workers.map(_run_block, shared, tasks, label=label)

    def _blocks(self, piece: int) -> list[IntArray]:
        """`bounds` cut into runs of whole variables, in a way that does not depend on the workers."""
        n, p = self.values.shape[0], len(self.columns)
        if self.is_lazy:
            # A block narrower than a chunk would compute that chunk again and again.
            width = min(self.values.chunksize[1], _MAX_CHUNK_CELLS // n)
        else:
            width = min(ceil(p / min(ceil(p / piece), _MIN_BLOCKS)), _MAX_BLOCK_CELLS // n)
        width = max(width, 1)
        widest = max(width, np.diff(self.bounds).max())
        require_memory(8 * _COPIES_OF_A_BLOCK * n * widest, f"Screening {n:,} rows", "Use fewer rows.")
        cuts = np.unique(np.searchsorted(self.bounds, [*range(0, p, width), p]))
        return [self.bounds[first : last + 1] for first, last in pairwise(cuts)]


def _take(values: Any, columns: IntArray) -> Any:
    """A view if `columns` are consecutive."""
    consecutive = (np.diff(columns) == 1).all()
    return values[:, columns[0] : columns[-1] + 1] if consecutive else values[:, columns]


def _run_block(shared: tuple[Any, ...], task: tuple[Any, IntArray, IntArray]) -> Any:
    function, tool, values, rows = shared
    lazy_block, columns, bounds = task
    block = np.asarray(_take(values, columns) if lazy_block is None else lazy_block)
    return function(tool, block, columns, bounds, rows)


def _rows_with_nan(_: None, block: Any, *__: Any) -> BoolArray:
    return np.isnan(block).any(axis=1)


def _score_block(
    scorer: Scorer, block: Any, columns: IntArray, bounds: IntArray, rows: BoolArray | None
) -> FloatArray:
    sizes = np.diff(bounds)
    scores = np.empty(len(sizes))
    singles = np.flatnonzero(sizes == 1)
    step = ceil(len(sizes) / max(1, len(sizes) // scorer.width))
    for first in range(0, len(singles), step):
        places = singles[first : first + step]
        piece = bounds[places]
        scores[places] = scorer.columns(_finite_floats(_take(block, piece), columns[piece], rows))
    for j in np.flatnonzero(sizes > 1):
        group = slice(bounds[j], bounds[j + 1])
        scores[j] = scorer.group(_finite_floats(block[:, group], columns[group], rows))
    return scores


def shifted_floats(block: Any) -> FloatArray:
    """Real columns as float64. Integers start from 0, so that those past 2**53 keep their differences."""
    if block.dtype.kind in "iu":
        block = block.astype(np.uint64) - block.min(axis=0).astype(np.uint64)
    return np.asfortranarray(block, dtype=float)


def _finite_floats(block: Any, columns: IntArray, rows: BoolArray | None) -> FloatArray:
    values = shifted_floats(block if rows is None else block[rows])
    if not np.isfinite(values).all():
        if (gaps := np.isnan(values).any(axis=0)).any():
            raise ColumnError(
                columns[gaps], "missing values (NaN). Pass missing='drop' to leave those rows out."
            )
        raise ColumnError(columns[np.isinf(values).any(axis=0)], "infinite values.")
    return values
