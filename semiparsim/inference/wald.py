"""Linear hypotheses and their Wald statistics."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.inference.influence import Estimate
from semiparsim.inference.scales import length

# A root that came through its Gram matrix is accurate to about 1e-8 of its largest direction.
_NEGLIGIBLE = 1e-7


class UntestableError(ValueError):
    """A hypothesis is well formed, but this fit cannot test it."""


@dataclass(frozen=True)
class Hypothesis:
    """``matrix @ parameters = values``. The matrix stores no zeros, so a NaN spoils only rows that use it."""

    matrix: sparse.csr_array  # (q, m)
    values: FloatArray  # (q,)

    @classmethod
    def all_zero(cls, positions: IntArray, size: int) -> Hypothesis:
        """That the parameters at `positions`, among `size`, are zero."""
        count = len(positions)
        matrix = sparse.csr_array((np.ones(count), positions, np.arange(count + 1)), shape=(count, size))
        return cls(matrix, np.zeros(count))

    @property
    def involved(self) -> IntArray:
        """The positions of the parameters that it mentions."""
        return np.unique(self.matrix.indices)

    def contrasts(self, estimate: Estimate) -> Estimate:
        """The left sides. One whose variance cancels to rounding error gets none at all."""
        matrix, used = self.matrix[:, self.involved], estimate.take(self.involved)
        sides = Estimate(matrix @ used.values, (matrix @ used.root.T).T)
        cancelled = sides.standard_errors <= _NEGLIGIBLE * (abs(matrix) @ used.standard_errors)
        # One over its degrees of freedom is the mean of one over its parts', weighted by their variances.
        parts = (
            abs(matrix) * (used.standard_errors / (np.nan_to_num(used.standard_errors).max() or 1))
        ).power(2)
        with np.errstate(divide="ignore", invalid="ignore"):
            df = np.nan_to_num(parts.sum(axis=1) / (parts @ (1 / used.dfs)), nan=np.inf, posinf=np.inf)
        return Estimate(sides.values, np.where(cancelled, 0, sides.root), df)

    def shortest_solution(self, measured: BoolArray) -> float:
        """The least length of the parameters in the mask `measured` that satisfies all rows at once."""
        matrix, inside = self.matrix[:, self.involved].toarray(), measured[self.involved]
        peaks = np.abs(matrix).max(axis=1)
        matrix, values = matrix / peaks[:, None], self.values / peaks
        if not inside.all():  # only combinations of rows without the other parameters bind
            binding = linalg.null_space(matrix[:, ~inside].T).T
            matrix, values = binding @ matrix[:, inside], binding @ values
        return length(np.linalg.lstsq(matrix, values, rcond=None)[0]) if matrix.size else 0.0

    def shortest_solutions(self, measured: BoolArray) -> FloatArray:
        """`shortest_solution` for each row alone."""
        binds = abs(self.matrix) @ (~measured).astype(float) == 0
        return np.where(binds, np.abs(self.values) / np.sqrt(self.matrix.power(2).sum(axis=1)), 0)


def wald_statistic(gaps: Estimate, df: float) -> float:
    """The chi-squared form of the statistic for the hypothesis that all of `gaps` are zero.

    Raises
    ------
    UntestableError
        If their covariance is singular. Rank is judged on the correlations, so units cannot change it.
    """
    count, errors = len(gaps.values), gaps.standard_errors
    most = min(len(gaps.root), df)
    if count > most:
        raise UntestableError(
            f"it has {count:,} restrictions, but the covariance has rank at most {most:,.0f}"
        )
    _, spreads, axes = np.linalg.svd(gaps.root / np.where(errors > 0, errors, 1), full_matrices=False)
    rank = np.count_nonzero(spreads > _NEGLIGIBLE * spreads[0])
    if rank < count:
        raise UntestableError(f"it has {count:,} restrictions, but their covariance has rank {rank:,}")
    return float(np.sum((axes @ (gaps.values / errors) / spreads) ** 2))
