"""Squared distance correlations of many variables with one outcome, by the fastest route."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.exceptions import SizeLimitError
from semiparsim.limits import require_memory
from semiparsim.stats import distance_chance as chance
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
# Under the quadrature rule, a row with this share of the weight beside the heaviest row's is left out.
_FAINT = 1e-13
_SWEEP_BYTES_PER_ROW = 8 * 12 * LANES
_DENSE_BATCH = 256
_PIECE_CELLS = 2**17
_SLOW_PIECE_CELLS = 2**14

# xy and xx, of shape (variables, neighbourhoods), and yy for each neighbourhood.
_Covariances = tuple[FloatArray, FloatArray, FloatArray]


@dataclass(frozen=True)
class Variable:
    """One or more columns with a distance between rows: Euclidean, or the same between any two levels."""

    values: FloatArray
    is_factor: bool = False  # if so, `values` holds a dummy for every level

    @classmethod
    def of(cls, columns: FloatArray) -> Variable:
        """Columns in their own units, shifted and shrunk together so that no square overflows."""
        values = columns - columns.min(axis=0)
        return cls(values / (values.max() or 1))

    @classmethod
    def of_group(cls, columns: FloatArray, weights: FloatArray) -> Variable:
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

    def points(self, rows: IntArray) -> FloatArray:
        """Coordinates whose Euclidean distances are those that sorting uses: 2 between a factor's levels."""
        return self.values[rows] * (np.sqrt(2) if self.is_factor else 1)

    def with_rows(self, rows: IntArray) -> chance.RowCovariances:
        """Its covariance with the factor of rows, among `rows`."""
        if not self.sortable:
            return chance.vector_with_rows(self.values[rows])
        each_column = chance.scalars_with_rows(self.values[rows].T)
        return lambda weights: each_column(weights).sum(axis=0, keepdims=True)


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
        self._backgrounds: dict[int, FloatArray] = {}  # what `_chance_moments` reuses, by a cell's first row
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
        """The score of each column of `x`. Those of discrete columns are put on a normal column's scale."""
        lines = standardize(x, self._weights).values.T
        few = chance.are_discrete(lines)
        scores, moments = np.zeros(len(lines)), np.zeros((2, 2, few.sum()))
        for cell in self._cells:
            if self._has_kernel and not self._outcome.sortable:
                xy, xx, yy = self._dense([line[cell.rows, None] for line in lines], cell)
            else:
                xy, xx, yy = self._scalars(lines, cell)
            scores += _mean_ratio(xy, xx, yy, cell)
            if few.any():
                with_rows = chance.scalars_with_rows(lines[few].take(cell.rows, axis=1))
                moments += self._chance_moments(with_rows, xx[few], yy, cell)
        rough = np.isinf(scores)
        scores[few] = chance.on_normal_scale(scores[few], *moments)
        if rough.any():
            scores[rough] = self._exact().columns(x[:, rough])
        return scores

    def group(self, x: FloatArray) -> float:
        """The score of the columns of `x` together, on a normal column's scale."""
        return self.variable(Variable.of_group(x, self._weights), rescale=True)

    def variable(self, x: Variable, *, rescale: bool = False) -> float:
        """The score of one variable."""
        dense = not x.sortable or (self._has_kernel and not self._outcome.sortable)
        self._check_size(vectors=dense)
        score, moments = np.zeros(1), np.zeros((2, 2, 1))
        for cell in self._cells:
            xy, xx, yy = (
                self._dense([x.points(cell.rows)], cell) if dense else self._scalars(x.values.T, cell)
            )
            if x.is_factor and not dense:
                xy, xx = xy.sum(axis=0, keepdims=True), _factor_variance(x, cell)[None]
            score += _mean_ratio(xy, xx, yy, cell)
            if rescale:
                moments += self._chance_moments(x.with_rows(cell.rows), xx, yy, cell)
        if np.isinf(score[0]):
            return self._exact().variable(x, rescale=rescale)
        return float((chance.on_normal_scale(score, *moments) if rescale else score)[0])

    def _exact(self) -> DistanceScorer:
        return DistanceScorer(self._outcome, self._weights, self._conditioning, exact=True)

    def _scalars(self, lines: FloatArray, cell: Neighbourhoods) -> _Covariances:
        """The covariances of each row of `lines`, by sorting."""
        if not self._outcome.sortable:
            xy, yy = scalar_vector_covariances(
                lines.take(cell.rows, axis=1), self._outcome.values[cell.rows], cell.weights
            )
            return xy[:, None], _scalar_covariances(lines, lines[0], cell)[1, :-1], yy
        parts = [_scalar_covariances(lines, y, cell) for y in self._outcome.values.T]
        yy = _factor_variance(self._outcome, cell) if self._outcome.is_factor else parts[0][1, -1]
        return np.sum([part[0, :-1] for part in parts], axis=0), parts[0][1, :-1], yy

    def _dense(self, xs: Sequence[FloatArray], cell: Neighbourhoods) -> _Covariances:
        """The covariances of each matrix in `xs`, which has the cell's rows, from distance matrices."""
        y = self._outcome.points(cell.rows)
        parts = [
            dense_covariances(xs, y, weights, anchors) for anchors, weights in cell.batches(_DENSE_BATCH)
        ]
        xy, xx, yy = np.concatenate(parts, axis=-1)
        return xy, xx, yy[0]

    def _chance_moments(
        self, with_rows: chance.RowCovariances, xx: FloatArray, yy: FloatArray, cell: Neighbourhoods
    ) -> FloatArray:
        """The cell's part in the chance moments of some variables, and in those of a normal column."""
        if (first := int(cell.rows[0])) not in self._backgrounds:
            outcome, parts = self._outcome.with_rows(cell.rows), []
            for _, weights in cell.batches(LANES):
                variance = chance.factor_variance(weights)
                parts.append([variance, outcome(weights)[0], chance.normal_overlap(weights, variance)])
            self._backgrounds[first] = np.hstack(parts)
        variance, outcome_with_rows, normal = self._backgrounds[first]
        x = _ratio(np.hstack([with_rows(weights) for _, weights in cell.batches(LANES)]), xx, variance)
        y = _ratio(outcome_with_rows, yy, variance)
        return np.array([chance.chance_moments(k, y, cell.mass) for k in np.broadcast_arrays(x, normal)])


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
    batches = replace(cell, position=cell.position[ascending], weights=cell.weights[ascending]).batches(LANES)
    if cell.checks.size and np.diff(x[-1]).all():  # where y is tied, far rows may hold all that varies
        batches = ((at, w * (w > _FAINT * (1 - w.max(axis=1, keepdims=True)))) for at, w in batches)
    parts = [local_covariances(x, order, w, place[anchors]) for anchors, w in batches]
    return np.concatenate(parts, axis=-1)


def _factor_variance(factor: Variable, cell: Neighbourhoods) -> FloatArray:
    dummies = factor.values[cell.rows]
    return chance.factor_variance(np.vstack([weights @ dummies for _, weights in cell.batches(LANES)]))


def _ratio(xy: FloatArray, xx: FloatArray, yy: FloatArray) -> FloatArray:
    scale = np.sqrt(np.maximum(xx, 0)) * np.sqrt(np.maximum(yy, 0))
    return np.divide(xy, scale, out=np.zeros_like(xy), where=scale > 0).clip(0, 1)


def _mean_ratio(xy: FloatArray, xx: FloatArray, yy: FloatArray, cell: Neighbourhoods) -> FloatArray:
    """The mean local correlation; infinite where it changes too sharply for the cell's quadrature rule."""
    ratios = _ratio(xy, xx, yy)
    doubt = np.abs(ratios @ cell.checks).sum(axis=-1)
    return np.where(doubt > TOLERANCE * cell.mass.sum(), np.inf, ratios @ cell.mass)


def _require_work(needed: float, limit: float, unit: str, advice: str) -> None:
    if needed > limit:
        raise SizeLimitError(
            f"Each score would need {needed:.2g} {unit}, and the limit is {limit:.2g}. {advice}"
        )
