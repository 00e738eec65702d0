"""The one place that turns influence functions into a covariance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from scipy import linalg, sparse

from semiparsim._typing import FloatArray, IntArray
from semiparsim.inference.cluster_leverage import OwnBlocks
from semiparsim.inference.influence import MOST_LEVERAGE, Estimate, Influence, Residuals
from semiparsim.stats.blocks import blocks
from semiparsim.stats.pooling import moving_sums, sum_by

COV_TYPES = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC", "DK", "bootstrap")
_POWERS = {"HC0": 0, "HC1": 0, "HC2": 0.5, "HAC": 0.5}  # the others are the jackknife
# Up to this mean leverage, the jackknife's excess is left as a margin of safety.
_FEW_COLUMNS = 0.05
# With more degrees of freedom than this, t is as good as z.
_AMPLE_DF = 100


@dataclass(frozen=True)
class Covariance:
    """How rows depend on each other, and which small-sample correction to make.

    Attributes
    ----------
    kind : str
        One of `COV_TYPES`.
    groups : tuple of ndarray
        For clusters: one or two arrays of codes 0, 1, ..., the one with fewer clusters first. For
        Driscoll and Kraay's (1998) "DK", the periods in order.
    maxlags : int
        For "HAC", whose rows are in time order, and "DK": the last lag with a positive Bartlett weight.
    is_textbook : bool
        Follow the formula to the letter, with no allowance for many columns or for rows fitted by chance.
    """

    kind: str = "HC3"
    groups: tuple[IntArray, ...] = ()
    maxlags: int = 0
    is_textbook: bool = False

    @property
    def degrees_of_freedom(self) -> float:
        """The most that a test has: one less than the number of clusters, otherwise infinite."""
        return float(self.groups[0].max()) if self.groups else np.inf

    def take(self, rows: IntArray) -> Covariance:
        """The same for some of the rows."""
        return replace(
            self, groups=tuple(np.unique(codes[rows], return_inverse=True)[1] for codes in self.groups)
        )

    def ways(self) -> list[Covariance]:
        """Itself; or of two clusterings, each alone and then their cells. See `combined`."""
        if len(self.groups) < 2:
            return [self]
        first, second = self.groups
        cells = np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]
        return [replace(self, groups=(codes,)) for codes in (first, second, cells)]

    def power(self, shared: float) -> float:
        """Of one less the leverage, which divides the residuals, if the mean leverage is `shared`.

        A power of 1 is the jackknife, which overstates a variance by one over one less the mean leverage
        (Cattaneo, Jansson and Newey 2018). With many columns it moves towards the unbiased power of 1/2.
        """
        is_whole = self.is_textbook or shared < _FEW_COLUMNS
        return _POWERS.get(self.kind, 1.0 if is_whole else (1 + _FEW_COLUMNS / shared) / 2)

    def own_shares(self, columns: FloatArray, shrinkage: FloatArray) -> FloatArray:
        """Each row's leverage in a shrunk fit on orthonormal `columns`, or its cluster mean's if larger."""
        own = columns**2 @ shrinkage
        for codes in self.groups[:1]:
            own = np.maximum(
                own, (sum_by(codes, columns) ** 2 @ shrinkage / np.bincount(codes).clip(1))[codes]
            )
        return own

    def pool(self, terms: Any) -> Any:
        """Sum dependent rows, so that ``pooled.T @ pooled`` estimates the covariance of the column sums.

        Of two clusterings this uses the coarser one alone, which is enough to tune a fit.
        """
        if self.groups:
            terms = sum_by(self.groups[0], terms)
        if self.maxlags:  # the squares of moving sums carry exactly Bartlett's weights
            terms = moving_sums(_times(terms, None), self.maxlags + 1)
            terms /= np.sqrt(self.maxlags + 1)
        return terms

    def crossing(self, absorbed: Sequence[tuple[IntArray, FloatArray]]) -> FloatArray | float:
        """The leverage of the fixed effects, without those nested in the clusters, which cost nothing."""
        shares = (
            share for codes, share in absorbed if not (self.groups and _is_nested(codes, self.groups[0]))
        )
        return np.minimum(sum(shares, 0.0), MOST_LEVERAGE)

    def root(self, influence: Influence, residuals: Residuals) -> FloatArray:
        """A root of the covariance that `influence` implies."""
        if self.kind == "nonrobust":  # the two parts are uncorrelated if the model is right
            deviations = _model_deviations(residuals)
            noise = self._root(Influence(influence.responses, influence.loadings), deviations)
            return _compressed(np.vstack([noise, self._root(influence, 0 * deviations)]))
        return combined([way._root(influence, way.corrected(residuals)) for way in self.ways()])

    def estimate(self, values: FloatArray, influence: Influence, residuals: Residuals) -> Estimate:
        """Attach to `values` their covariance and degrees of freedom.

        If a_g is the part of an estimate's variance that the model expects from row or cluster g, its degrees
        of freedom are ``(sum a)^2 / sum a^2 - 1``. That is Satterthwaite's count, as Bell and McCaffrey
        (2002) use it. So few residuals can all be near zero by chance or by a tie, so a variance is at least
        the model's over the square of that count. A binary outcome's is at least the model's, which holds
        even with few events.
        """
        root = self.root(influence, residuals)
        if self.kind == "nonrobust":
            return Estimate(values, root)
        expected, count = np.empty((2, len(values)))
        variances = _model_deviations(residuals)[:, None] ** 2
        for part in blocks(len(values), len(variances)):
            responses = (
                influence.responses[:, part]
                if influence.loadings is None
                else influence.responses @ influence.loadings[:, part]
            )
            shares = responses**2 * variances
            expected[part] = shares.sum(axis=0)
            if influence.sampling is not None:
                loadings = influence.sampling_loadings
                sampling = (
                    influence.sampling[:, part]
                    if loadings is None
                    else influence.sampling @ loadings[:, part]
                )
                shares += _times(sampling, None) ** 2
            shares /= np.maximum(shares.sum(axis=0), 1e-300)
            pooled = [sum_by(codes, shares) for codes in self.groups] or [shares]
            count[part] = 1 / np.max([np.einsum("ij,ij->j", each, each) for each in pooled], axis=0).clip(
                1e-100
            )
        free = float((1 - residuals.leverage).sum())
        return self.counted(
            Estimate(values, root), expected, count, free, is_known=bool(residuals.dispersion)
        )

    def counted(
        self, estimate: Estimate, expected: FloatArray, count: FloatArray, free: float, *, is_known: bool
    ) -> Estimate:
        """`estimate` with the floors and degrees of freedom of `Covariance.estimate`.

        The model expects the variances `expected`, of a dispersion that `is_known` or not. So many rows or
        clusters as `count` carry each, and the fit leaves `free` degrees of freedom.
        """
        values, root = estimate.values, estimate.root
        lacking = expected / (1 if is_known else count) ** 2 - (root**2).sum(axis=0)
        if not self.is_textbook and lacking.max(initial=0) > 0:
            places = np.flatnonzero(lacking > 0)
            extra = np.zeros((len(places), len(values)))
            extra[np.arange(len(places)), places] = np.sqrt(lacking[places])
            root = np.vstack([root, extra])
        count = np.minimum(count, free + 1)
        df = np.where(count > _AMPLE_DF, np.inf, np.maximum(count - 1, 1))
        return Estimate(values, root, np.minimum(df, self.degrees_of_freedom))

    def restored(self, values: FloatArray, hat_root: FloatArray) -> FloatArray:
        """Residuals of a projection on `hat_root`, enlarged to the variance of the errors behind them."""
        if self.groups:
            return OwnBlocks.of(hat_root, self.groups[0]).enlarged(values, 0.5)
        return values / np.sqrt(1 - np.minimum(np.einsum("ij,ij->i", hat_root, hat_root), MOST_LEVERAGE))

    def _root(self, influence: Influence, residuals: FloatArray) -> FloatArray:
        noise = self.pool(influence.responses * residuals[:, None])
        parts = [(noise, influence.loadings)]
        if influence.sampling is not None:
            parts.append((self.pool(influence.sampling), influence.sampling_loadings))
        if influence.loadings is None or sum(rows.shape[1] for rows, _ in parts) >= len(noise):
            return _compressed(reduce(add, (_times(rows, loadings) for rows, loadings in parts)))
        gram = np.block([[_times(one.T @ two, None) for two, _ in parts] for one, _ in parts])
        pieces = np.hsplit(gram_root(gram), [noise.shape[1]])
        root = reduce(add, (_times(piece, part[1]) for piece, part in zip(pieces, parts, strict=False)))
        return _compressed(root) if len(root) > 2 * root.shape[1] else root

    def corrected(self, residuals: Residuals) -> FloatArray:
        """Residuals enlarged to make up for what the fit has absorbed: times ``(I - H) ** -power``."""
        values, leverage = residuals.values, residuals.leverage
        if self.groups and residuals.absorbed:  # their own blocks of the hat matrix are taken as diagonal
            values = values / np.sqrt(1 - self.crossing(residuals.absorbed))
            leverage = leverage - sum(share for _, share in residuals.absorbed)
        clusters = self.degrees_of_freedom + 1
        if self.kind == "HC1" or (self.groups and residuals.hat_root is None):
            return values / np.sqrt((1 - leverage.mean()) * (1 - 1 / clusters))
        hat = OwnBlocks.of(residuals.hat_root, self.groups[0]) if self.groups else None
        nested = np.count_nonzero(leverage == MOST_LEVERAGE) if hat is None else hat.nested
        power = self.power(float(leverage.sum() - nested) / max(len(values) - int(nested), 1))
        if hat is None:
            return values / (1 - leverage) ** power
        return hat.enlarged(values, power) * (1 - 1 / clusters) ** (power - 0.5)


def _model_deviations(residuals: Residuals) -> FloatArray:
    """Each residual's standard deviation if the family's variance function is right."""
    dispersion = residuals.dispersion
    if dispersion is None:
        dispersion = float(
            residuals.values @ (residuals.values / residuals.weights) / (1 - residuals.leverage).sum()
        )
    return np.sqrt(dispersion * residuals.weights)


def _times(rows: Any, loadings: FloatArray | None) -> FloatArray:
    if loadings is not None:
        return rows @ loadings
    return rows.toarray() if sparse.issparse(rows) else rows


def _is_nested(codes: IntArray, clusters: IntArray) -> bool:
    homes = np.empty(codes.max() + 1, dtype=clusters.dtype)
    homes[codes] = clusters
    return np.array_equal(homes[codes], clusters)


def _equilibrate(terms: FloatArray) -> FloatArray:
    """Scale the columns in place so that units cannot spoil a factorisation; returns the scales."""
    scale = Estimate(terms[0], terms).standard_errors
    scale[scale == 0] = 1
    terms /= scale
    return scale


def gram_root(gram: FloatArray) -> FloatArray:
    """A short matrix with this Gram matrix, by Cholesky's method with pivots."""
    scale = np.sqrt(np.diagonal(gram))
    scale[scale == 0] = 1
    factor, pivots, rank, _ = linalg.lapack.dpstrf(gram / np.outer(scale, scale))
    return np.triu(factor)[: max(rank, 1), np.argsort(pivots)] * scale


def _compressed(terms: FloatArray) -> FloatArray:
    """A short matrix with the Gram matrix of `terms`, which it overwrites. No row of theirs survives."""
    if terms.size == 0:
        return terms[:0]
    scale = _equilibrate(terms)
    if len(terms) < terms.shape[1]:
        return np.triu(linalg.lapack.dgeqrt(min(len(terms), 64), terms, overwrite_a=True)[0]) * scale  # QR
    return gram_root(terms.T @ terms) * scale


def combined(parts: Sequence[FloatArray]) -> FloatArray:
    """A root from those of `Covariance.ways`. Three give Cameron, Gelbach and Miller's (2011) V1 + V2 - V12.

    Each variance is at least the larger one-way variance (MacKinnon, Nielsen and Webb 2024). Correlations
    come from the matrix with its negative eigenvalues set to zero, which alone would inflate the variances
    when clusters are few.
    """
    if len(parts) == 1:
        return parts[0]
    signs, stacked = np.repeat([1, 1, -1], [len(part) for part in parts]), np.vstack(parts)
    scale = _equilibrate(stacked)
    one, two, both = (((part / scale) ** 2).sum(axis=0) for part in parts)
    variances = np.maximum(one + two - both, np.maximum(one, two))
    basis, short = np.linalg.qr(stacked.T)
    eigenvalues, vectors = np.linalg.eigh((short * signs) @ short.T)
    root = (basis @ (vectors * np.sqrt(np.maximum(eigenvalues, 1e-12 * np.abs(eigenvalues).max())))).T
    _equilibrate(root)
    return root * np.sqrt(variances) * scale
