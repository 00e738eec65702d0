"""Weighted least squares on the levels of some factors, without their dummies."""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, combinations, pairwise
from operator import add
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import aslinearoperator

from semiparsim._jit import jit
from semiparsim._typing import FloatArray, IntArray
from semiparsim.stats.moments import sums_of_squares

# Of the solver, relative to a column's length. A coefficient's error is of the order of its square.
_TOLERANCE = 1e-9
# The reduced equations are multiplied out if that takes at most this many products a row.
_MOST_PRODUCTS = 50
_MOST_CELLS = 4  # for each row, in a dense table of the finest levels by the others


@dataclass(frozen=True)
class Factors:
    """Each row's level of K factors. The levels of all are numbered in one run, and some may have no row."""

    codes: IntArray  # (K, n)
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, codes: list[IntArray], sizes: list[int]) -> Factors:
        """From `codes` that start at 0 for each factor."""
        return cls(np.array(codes, dtype=np.intp) + np.cumsum([0, *sizes[:-1]])[:, None], tuple(sizes))

    @property
    def parts(self) -> list[slice]:
        """Each factor's run of levels."""
        return [slice(*ends) for ends in pairwise([0, *accumulate(self.sizes)])]

    @property
    def finest(self) -> int:
        """The factor with the most levels."""
        return int(np.argmax(self.sizes))

    def take(self, rows: Any) -> Factors:
        """Some rows, with the same levels."""
        return Factors(np.ascontiguousarray(self.codes[:, rows]), self.sizes)

    def compacted(self) -> Factors:
        """Without the levels that have no row."""
        codes = [renumbered(each) for each in self.codes]
        return Factors.of(codes, [int(each.max()) + 1 for each in codes])

    def spread(self, values: FloatArray) -> FloatArray:
        """For each row, the sum of its levels' `values`."""
        return sum((values[codes] for codes in self.codes[1:]), values[self.codes[0]])

    def sums(self, columns: FloatArray, weights: FloatArray) -> FloatArray:
        """The weighted sum of each column in each level, with a row for each column."""
        out = np.zeros((columns.shape[1], sum(self.sizes)))
        _add_up(
            self.codes, np.require(weights, float, ["C", "W"]), np.require(columns.T, float, ["C", "W"]), out
        )
        return out

    @cached_property
    def ranks(self) -> list[int]:
        """How many dummies each factor adds to the finest one and the earlier ones.

        Two factors share one dummy for each connected set of their levels (Abowd, Creecy and Kramarz 2002).
        Among three or more only such pairs are counted, so the rank may be overstated.
        """
        ranks, earlier, size = [0] * len(self.sizes), list[IntArray](), sum(self.sizes)
        for k in sorted(range(len(self.sizes)), key=lambda k: -self.sizes[k]):
            used, shared = np.bincount(self.codes[k], minlength=size) > 0, 0
            for other in earlier:
                graph = sparse.coo_array((np.ones(len(other), bool), (other, self.codes[k])), (size, size))
                shared = max(shared, len(np.unique(connected_components(graph, directed=False)[1][used])))
            ranks[k] = int(used.sum()) - shared
            earlier.append(self.codes[k])
        return ranks


class Projector:
    """Takes fixed effects out of the columns of a regression. This one has none to take."""

    rank = 0  # of the effects, beyond the constant
    leverage: Any = 0.0  # of each row
    parts: tuple[tuple[IntArray, FloatArray], ...] = ()  # each factor's codes, and its share of `leverage`

    def project(self, columns: FloatArray) -> FloatArray:
        """Residualise `columns`, in place."""
        return columns

    def explained(self, x: FloatArray, factors: FloatArray) -> Any:
        """By how much `project` would lower the sum of squares of each column of `x` times `factors`."""
        return 0.0


class FactorProjector(Projector):
    """For a regression whose rows are multiplied by `root`. Columns keep their part along the constant.

    The finest factor is eliminated exactly, by its weighted means. The equations left for the others are
    solved by conjugate gradients, which needs no step if there are none (Gaure 2013; Correia 2017).
    """

    def __init__(self, factors: Factors, root: FloatArray) -> None:
        self.factors, self.root, self._weights = factors, root, root**2
        totals = self._totals = factors.sums(root[:, None], root)[0]
        self.inverses = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
        self._total, self._finest = self._weights.sum(), factors.parts[factors.finest]
        self._others = np.delete(np.arange(len(totals)), self._finest)

    @property
    def rank(self) -> int:  # type: ignore[override]
        return sum(self.factors.ranks) - 1

    @cached_property
    def leverage(self) -> FloatArray:
        return sum((share for _, share in self.parts), np.zeros(len(self.root)))

    @cached_property
    def parts(self) -> tuple[tuple[IntArray, FloatArray], ...]:  # type: ignore[override]
        """Exact for one factor or a balanced pair. Other levels are shared by the weight left in rows."""
        factors, finest = self.factors, self.factors.codes[self.factors.finest]
        own = self._weights * self.inverses[finest]
        found, left = [(finest, own - self._weights / self._total)], np.maximum(1 - own, 0)
        for k, codes in enumerate(factors.codes):
            if k != factors.finest:
                shares = self._weights * left
                shares /= np.bincount(codes, shares)[codes] + 1e-300
                # An approximate leverage near 1 would blow up a residual that is not near 0.
                for _ in range(8):
                    shares *= factors.ranks[k] / (shares.sum() or 1)
                    if (2 * shares <= left).all():
                        break
                    shares = np.minimum(shares, left / 2)
                found.append((codes, shares))
                left = left - shares
        return tuple(found)

    def project(self, columns: FloatArray) -> FloatArray:
        rows = np.require(columns.T, float, ["C", "W"])
        _subtract(self.factors.codes, self.root, self.regress(rows.T), rows)
        if not np.may_share_memory(rows, columns):
            columns[:] = rows.T
        return columns

    def explained(self, x: FloatArray, factors: FloatArray) -> FloatArray:
        sums = self.factors.sums(x, self.root * factors)
        return np.einsum("ij,ij->i", sums, self.solve(sums, sums_of_squares(x, factors**2)))

    def regress(self, columns: FloatArray) -> FloatArray:
        """The levels' coefficients, with a row for each of `columns`."""
        return self.solve(self.factors.sums(columns, self.root), np.einsum("ij,ij->j", columns, columns))

    def solve(self, sums: FloatArray, squares: FloatArray | None = None) -> FloatArray:
        """Solve the normal equations for each row of `sums`, and take out the weighted mean.

        `squares` are those of the columns behind the sums, by which the solver's error is judged.
        """
        values, finest, others = sums * self.inverses, self._finest, self._others
        if len(others):
            squares = np.einsum("ij,ij->i", sums, values) if squares is None else squares
            across, matrix, diagonal = self._reduced
            targets = sums.T[others] - across.T @ values.T[finest]
            solution = _conjugate_gradients(matrix, diagonal, targets, _TOLERANCE**2 * squares)
            values[:, others] = solution.T
            values[:, finest] -= (solution.T @ across.T) * self.inverses[finest]
        values[:, finest] -= sums[:, finest].sum(axis=1, keepdims=True) / self._total
        return values

    @cached_property
    def _reduced(self) -> tuple[Any, Any, FloatArray]:
        """The weights that the finest levels share with the others; the others' equations; their diagonal."""
        finest, n, weights = self._finest, len(self.root), self._weights
        size, own = finest.stop - finest.start, self.factors.codes[self.factors.finest] - finest.start
        places = [
            codes - size * (k > self.factors.finest)
            for k, codes in enumerate(self.factors.codes)
            if k != self.factors.finest
        ]
        count, gram = len(self._others), sparse.diags_array(self._totals[self._others])
        for pair in combinations(places, 2):
            shared = sparse.csr_array((weights, pair), (count, count))
            gram = gram + shared + shared.T
        # The ridge settles the levels that other factors repeat, and those without rows.
        gram = gram + sparse.diags_array(1e-12 * gram.diagonal() + 1e-300)
        is_dense = size * count <= _MOST_CELLS * n and count <= size
        across = reduce(
            add,
            (
                table.toarray() if is_dense else table.tocsr()
                for table in (sparse.coo_array((weights, (own, each)), (size, count)) for each in places)
            ),
        )
        means = sparse.diags_array(self.inverses[finest]) @ across
        diagonal = gram.diagonal() - (across * across).T @ self.inverses[finest]
        if is_dense or np.sum(np.diff(across.indptr).astype(float) ** 2) <= _MOST_PRODUCTS * n:
            return across, gram - across.T @ means, diagonal
        return across, aslinearoperator(gram) - aslinearoperator(across.T) @ aslinearoperator(means), diagonal


def renumbered(codes: IntArray) -> IntArray:
    """Codes 0, 1, ... in the same order."""
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def within(factors: Factors, columns: FloatArray, weights: FloatArray) -> FloatArray:
    """A copy of `columns` less their weighted regression on the factors."""
    root = np.sqrt(weights)
    result = np.subtract(columns, weights @ columns / weights.sum(), order="F")
    result *= root[:, None]
    FactorProjector(factors, root).project(result)
    result /= root[:, None]
    return result


def _conjugate_gradients(
    matrix: Any, diagonal: FloatArray, targets: FloatArray, enough: FloatArray
) -> FloatArray:
    """Solve for each column of `targets`, until its residual's square over `diagonal` is small `enough`."""
    solution, residuals, direction = np.zeros(targets.shape), targets, np.zeros(targets.shape)
    inverse, before = 1 / diagonal[:, None], np.full(targets.shape[1], np.inf)
    for _ in range(100 + 10 * len(targets)):
        scaled = residuals * inverse
        squares = np.einsum("ij,ij->j", scaled, residuals)
        if not (going := squares > enough).any():
            break
        direction *= squares / before
        direction += scaled
        image = matrix @ direction
        sizes = going * squares / np.where(going, np.einsum("ij,ij->j", direction, image), 1)
        solution += sizes * direction
        residuals -= sizes * image
        before = np.where(going, squares, np.inf)
    return solution


@jit
def _add_up(codes: IntArray, weights: FloatArray, columns: FloatArray, out: FloatArray) -> None:
    for j in range(len(columns)):
        for k in range(len(codes)):
            column, levels, sums = columns[j], codes[k], out[j]
            for i in range(len(weights)):
                sums[np.uint64(levels[i])] += weights[i] * column[i]


@jit
def _subtract(codes: IntArray, root: FloatArray, values: FloatArray, columns: FloatArray) -> None:
    for j in range(len(columns)):
        for k in range(len(codes)):
            column, levels, own = columns[j], codes[k], values[j]
            for i in range(len(root)):
                column[i] -= root[i] * own[np.uint64(levels[i])]
