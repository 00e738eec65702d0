"""Squared distance correlations of many variables with one outcome, by the fastest route."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.exceptions import SizeLimitError
from semiparsim.limits import require_memory
from semiparsim.stats.distance_conditioning import Conditioning, Neighbourhoods
from semiparsim.stats.distance_dense import dense_covariances, scalar_vector_covariances
from semiparsim.stats.distance_sorted import LANES, local_covariances, plain_covariances
from semiparsim.stats.moments import standardize

# Limits on the work for one variable, each of the order of a minute on one core.
MAX_KERNEL_WEIGHTS = 50_000**2
MAX_DISTANCES = 100_000**2
MAX_WEIGHTED_DISTANCES = 10_000**3
# A score whose quadrature checks add up to more than this is redone with a kernel at every row.
TOLERANCE = 1e-6
_SWEEP_BYTES_PER_ROW = 8 * 12 * LANES
_DENSE_BATCH = 256
_PIECE_CELLS = 2**17
_SLOW_PIECE_CELLS = 2**14


@dataclass(frozen=True)
class Variable:
    """One or more columns with a distance between rows: Euclidean, or 0 and 1 between a factor's levels."""

    values: FloatArray
    is_factor: bool = False  # if so, `values` holds a dummy for every level

    @classmethod
    def of(cls, columns: FloatArray) -> "Variable":
        """Columns in their own units, shifted and shrunk together so that no square overflows."""
        values = columns - columns.min(axis=0)
        return cls(values / (values.max() or 1))

    @classmethod
    def of_group(cls, columns: FloatArray, weights: FloatArray) -> "Variable":
        """A factor if the columns are dummies that exclude each other, else the standardised columns."""
        low, high = columns.min(axis=0), columns.max(axis=0)
        dummies = (columns == high) & (high > low)
        if (dummies | (columns == low)).all() and dummies.sum(axis=1).max() <= 1:
            levels = np.column_stack([dummies, ~dummies.any(axis=1)])
            return cls(levels[:, levels.any(axis=0)].astype(float), is_factor=True)
        return cls(standardize(columns, weights).values)

    @property
    def sortable(self) -> bool:
        """Whether its distance is a sum of scalar distances, so that sorting does the work."""
        return self.is_factor or self.values.shape[1] == 1


class DistanceScorer:
    """Scores against `outcome`: the mean over rows of the squared distance correlation among neighbours."""

    def __init__(
        self,
        outcome: Variable,
        weights: FloatArray,
        conditioning: Conditioning | None = None,
        *,
        exact: bool = False,
    ) -> None:
        self._outcome = outcome
        self._weights = weights
        self._conditioning = conditioning or Conditioning.nothing(len(weights))
        self._cells = [
            cell if exact else cell.thinned() for cell in self._conditioning.neighbourhoods(weights)
        ]
        self._has_kernel = any(len(cell.anchors) > 1 for cell in self._cells)
        self._check_size(vectors=not outcome.sortable)

    @property
    def width(self) -> int:
        """The columns to score at once: enough to repay the cost of any kernel weights or distances in y."""
        if self._has_kernel or not self._outcome.sortable:
            return max(50, _SLOW_PIECE_CELLS // len(self._weights))
        return max(16, _PIECE_CELLS // len(self._weights))

    def _check_size(self, *, vectors: bool) -> None:
        """Refuse data on which one score would take too long."""
        rows, centres = np.array([(len(cell.rows), len(cell.anchors)) for cell in self._cells], float).T
        rounding = "Round the columns of given, since equal values share the work, or use fewer rows."
        _require_work(centres @ rows, MAX_KERNEL_WEIGHTS, "kernel weights", rounding)
        if self._has_kernel:
            require_memory(
                _SWEEP_BYTES_PER_ROW * rows.max(), f"CDC on {rows.max():,.0f} rows", "Use fewer rows."
            )
        if vectors:
            scalars = "Score one outcome and one column or factor at a time, or use fewer rows."
            _require_work(rows @ rows, MAX_DISTANCES, "distances", scalars)
            _require_work(centres @ rows**2, MAX_WEIGHTED_DISTANCES, "weighted distances", scalars)

    def columns(self, x: FloatArray) -> FloatArray:
        """The score of each column of `x`."""
        lines = standardize(x, self._weights).values.T
        if self._has_kernel and not self._outcome.sortable:
            scores = self._dense([line[:, None] for line in lines])
        else:
            scores = np.sum([_mean_ratio(*self._scalars(lines, cell), cell) for cell in self._cells], axis=0)
        if (rough := np.isinf(scores)).any():
            scores[rough] = self._exact().columns(x[:, rough])
        return scores

    def group(self, x: FloatArray) -> float:
        """The score of the columns of `x` together."""
        return self.variable(Variable.of_group(x, self._weights))

    def variable(self, x: Variable) -> float:
        """The score of one variable."""
        score = self._variable(x)
        return self._exact().variable(x) if np.isinf(score) else score

    def _exact(self) -> "DistanceScorer":
        return DistanceScorer(self._outcome, self._weights, self._conditioning, exact=True)

    def _variable(self, x: Variable) -> float:
        if not x.sortable or (self._has_kernel and not self._outcome.sortable):
            self._check_size(vectors=True)
            return float(self._dense([x.values])[0])
        score = 0.0
        for cell in self._cells:
            xy, xx, yy = self._scalars(x.values.T, cell)
            variance = _factor_variance(x, cell) if x.is_factor else xx[0]
            score += float(_mean_ratio(xy.sum(axis=0), variance, yy, cell))
        return score

    def _scalars(self, lines: FloatArray, cell: Neighbourhoods) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The covariances xy, xx and yy of each row of `lines` in each neighbourhood."""
        if not self._outcome.sortable:
            xy, yy = scalar_vector_covariances(
                lines.take(cell.rows, axis=1), self._outcome.values[cell.rows], cell.weights
            )
            return xy[:, None], _scalar_covariances(lines, lines[0], cell)[1, :-1], yy
        parts = [_scalar_covariances(lines, y, cell) for y in self._outcome.values.T]
        yy = _factor_variance(self._outcome, cell) if self._outcome.is_factor else parts[0][1, -1]
        return np.sum([part[0, :-1] for part in parts], axis=0), parts[0][1, :-1], yy

    def _dense(self, xs: Sequence[FloatArray]) -> FloatArray:
        scores = np.zeros(len(xs))
        for cell in self._cells:
            inside, y = [x[cell.rows] for x in xs], self._outcome.values[cell.rows]
            batches = cell.batches(_DENSE_BATCH)
            parts = [dense_covariances(inside, y, weights, anchors) for anchors, weights in batches]
            xy, xx, yy = np.concatenate(parts, axis=-1)
            scores += _mean_ratio(xy, xx, yy, cell)
        return scores


def _scalar_covariances(lines: FloatArray, y: FloatArray, cell: Neighbourhoods) -> FloatArray:
    """xy and xx for each row of `lines`, then for `y`: shape (2, len(lines) + 1, neighbourhoods)."""
    ascending = np.argsort(y[cell.rows])
    rows = cell.rows[ascending]
    x = np.vstack([lines.take(rows, axis=1), y[rows]])
    if len(cell.anchors) == 1:
        # The shift turns a column that is constant in this cell into exact zeros.
        x -= x[:, [len(rows) // 2]]
        return plain_covariances(x, x[-1], cell.weights[ascending])[..., None]
    order, place = np.argsort(x), np.argsort(ascending)
    batches = cell.batches(LANES)
    parts = [local_covariances(x, order, w[:, ascending], place[anchors]) for anchors, w in batches]
    return np.concatenate(parts, axis=-1)


def _factor_variance(factor: Variable, cell: Neighbourhoods) -> FloatArray:
    """The sum of the squared covariances of all pairs of dummies, in each neighbourhood."""
    dummies = factor.values[cell.rows]
    shares = np.vstack([weights @ dummies for _, weights in cell.batches(LANES)])
    # Summing the other levels, and not subtracting from the total, is exact when one share is nearly 1.
    others = 1 - np.eye(shares.shape[1])
    return (shares**2 * ((shares @ others) ** 2 + shares**2 @ others)).sum(axis=1)


def _mean_ratio(xy: FloatArray, xx: FloatArray, yy: FloatArray, cell: Neighbourhoods) -> FloatArray:
    """The mean local correlation; infinite where it changes too sharply for the cell's quadrature rule."""
    scale = np.sqrt(np.maximum(xx, 0)) * np.sqrt(np.maximum(yy, 0))
    ratios = np.divide(xy, scale, out=np.zeros_like(xy), where=scale > 0).clip(0, 1)
    doubt = np.abs(ratios @ cell.checks).sum(axis=-1)
    return np.where(doubt > TOLERANCE * cell.mass.sum(), np.inf, ratios @ cell.mass)


def _require_work(needed: float, limit: float, unit: str, advice: str) -> None:
    if needed > limit:
        raise SizeLimitError(
            f"Each score would need {needed:.2g} {unit}, and the limit is {limit:.2g}. {advice}"
        )
