"""The one place that turns influence functions into a covariance."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from semiparsim._typing import FloatArray, IntArray
from semiparsim.inference.influence import MOST_LEVERAGE, Estimate, Influence, Residuals

COV_TYPES = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC")


@dataclass(frozen=True)
class Covariance:
    """How rows depend on each other, and which small-sample correction to make.

    Attributes
    ----------
    kind : str
        One of `COV_TYPES`.
    groups : tuple of ndarray
        For "cluster": one or two arrays of codes 0, 1, ..., the one with fewer clusters first.
    maxlags : int
        For "HAC": the last lag with a positive Bartlett weight. Rows are in time order.
    """

    kind: str = "HC3"
    groups: tuple[IntArray, ...] = ()
    maxlags: int = 0

    @property
    def degrees_of_freedom(self) -> float:
        """Of the t distribution for tests: one less than the number of clusters, otherwise infinite."""
        return float(self.groups[0].max()) if self.groups else np.inf

    def pool(self, terms: FloatArray) -> FloatArray:
        """Sum dependent rows, so that ``pooled.T @ pooled`` estimates the covariance of the column sums.

        Of two clusterings this uses the coarser one alone, which is enough to tune a fit.
        """
        if self.groups:
            return _sum_by(self.groups[0], terms)
        if self.kind == "HAC":  # the squares of moving sums carry exactly Bartlett's weights
            width = self.maxlags + 1
            running = np.cumsum(np.pad(terms, [(width, width - 1), (0, 0)]), axis=0)
            return (running[width:] - running[:-width]) / np.sqrt(width)
        return terms

    def estimate(self, values: FloatArray, influence: Influence, residuals: Residuals) -> Estimate:
        """Attach to `values` the covariance that their `influence` functions imply."""
        if self.kind == "nonrobust":  # the two parts are uncorrelated if the model is right
            noise = _root(influence.instruments * _model_deviations(residuals)[:, None])
            averaging = np.zeros_like(influence.instruments)
            influence.add_sampling(averaging)
            return Estimate(values, _root(np.vstack([noise, _root(averaging)])))
        terms = influence.instruments * self._corrected(residuals)[:, None]
        influence.add_sampling(terms)
        if len(self.groups) == 2:
            return Estimate(values, _two_way_root(terms, *self.groups))
        return Estimate(values, _root(self.pool(terms)))

    def restored(self, values: FloatArray, hat_root: FloatArray) -> FloatArray:
        """Residuals of a projection on `hat_root`, enlarged to the variance of the errors behind them."""
        if self.groups:
            return _cluster_corrected(values, hat_root, self.groups[0], power=0.5)
        return values / np.sqrt(1 - np.minimum(np.einsum("ij,ij->i", hat_root, hat_root), MOST_LEVERAGE))

    def _corrected(self, residuals: Residuals) -> FloatArray:
        """Residuals enlarged to make up for what the fit has absorbed."""
        values, leverage = residuals.values, residuals.leverage
        if self.groups:
            clusters = self.degrees_of_freedom + 1
            if residuals.hat_root is None:
                return values * np.sqrt(clusters / (clusters - 1) / (1 - leverage.mean()))
            # The jackknife, as HC3 is for rows.
            left_out = _cluster_corrected(values, residuals.hat_root, self.groups[0], power=1)
            return left_out * np.sqrt((clusters - 1) / clusters)
        if self.kind == "HC1":
            return values / np.sqrt(1 - leverage.mean())
        return values / (1 - leverage) ** {"HC0": 0, "HC2": 0.5, "HC3": 1, "HAC": 0.5}[self.kind]


def _model_deviations(residuals: Residuals) -> FloatArray:
    """Each residual's standard deviation if the family's variance function is right."""
    dispersion = residuals.dispersion
    if dispersion is None:
        dispersion = residuals.values @ residuals.values / (1 - residuals.leverage).sum()
    return np.sqrt(dispersion * residuals.weights)


def _sum_by(codes: IntArray, terms: FloatArray) -> FloatArray:
    n = len(codes)
    return sparse.csc_array((np.ones(n), codes, np.arange(n + 1))) @ terms


def _cluster_corrected(values: FloatArray, hat_root: FloatArray, codes: IntArray, power: float) -> FloatArray:
    """Each cluster's residuals times ``(I - H_gg) ** -power``."""
    sizes = np.bincount(codes)
    order = np.lexsort((codes, sizes[codes]))
    corrected, first = values.copy(), 0
    for size, count in zip(*np.unique(sizes, return_counts=True), strict=True):
        rows = order[first : first + size * count].reshape(count, size)
        first += size * count
        block = hat_root[rows]
        if size <= block.shape[2]:
            share, vectors = np.linalg.eigh(block @ block.transpose(0, 2, 1))
        else:  # the smaller of the two Gram matrices has the same eigenvalues
            share, vectors = np.linalg.eigh(block.transpose(0, 2, 1) @ block)
            vectors = block @ vectors / np.sqrt(np.maximum(share, 1e-12))[:, None, :]
        gain = (1 - np.minimum(share, MOST_LEVERAGE)) ** -power - 1
        along = np.einsum("gik,gi->gk", vectors, values[rows])
        corrected[rows] += np.einsum("gik,gk->gi", vectors, gain * along)
    return corrected


def _equilibrate(terms: FloatArray) -> FloatArray:
    """Scale the columns in place so that units cannot spoil a factorisation; returns the scales."""
    peak = np.maximum(terms.max(axis=0, initial=0), -terms.min(axis=0, initial=0))
    peak[peak == 0] = 1
    terms /= peak
    scale = np.sqrt(np.einsum("ij,ij->j", terms, terms))
    scale[scale == 0] = 1
    terms /= scale
    return peak * scale


def _root(terms: FloatArray) -> FloatArray:
    """A short matrix with the Gram matrix of `terms`, which it overwrites."""
    scale = _equilibrate(terms)
    if terms.size == 0:
        return terms[:0]
    if len(terms) < terms.shape[1]:
        return linalg.qr(terms, mode="r", overwrite_a=True, check_finite=False)[0] * scale
    factor, pivots, rank, _ = linalg.lapack.dpstrf(terms.T @ terms)
    return np.triu(factor)[: max(rank, 1), np.argsort(pivots)] * scale


def _two_way_root(terms: FloatArray, first: IntArray, second: IntArray) -> FloatArray:
    """Cameron, Gelbach and Miller's V1 + V2 - V12, raised where needed to stay a covariance.

    Each variance is at least the larger one-way variance. Correlations come from the matrix with its
    negative eigenvalues set to zero, which alone would inflate the variances when clusters are few.
    """
    scale = _equilibrate(terms)
    cells = np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]
    parts = [_root(_sum_by(codes, terms)) for codes in (first, second, cells)]
    one, two, both = ((part**2).sum(axis=0) for part in parts)
    variances = np.maximum(one + two - both, np.maximum(one, two))
    signs = np.repeat([1, 1, -1], [len(part) for part in parts])
    basis, stacked = np.linalg.qr(np.vstack(parts).T)
    eigenvalues, vectors = np.linalg.eigh((stacked * signs) @ stacked.T)
    positive = eigenvalues > 0
    root = (basis @ (vectors[:, positive] * np.sqrt(eigenvalues[positive]))).T
    _equilibrate(root)
    return root * np.sqrt(variances) * scale
