"""Sparse sliced inverse regression."""

from dataclasses import dataclass, replace

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.pilots.lasso import Lasso
from semiparsim.pilots.options import check_count
from semiparsim.sample import Sample
from semiparsim.stats.moments import standardize


@dataclass(frozen=True)
class SlicedFit:
    """The intermediate results of `LassoSIR`.

    Attributes
    ----------
    direction : ndarray of shape (p,)
        The lasso's coefficients.
    eigenvalues : ndarray
        Of the covariance of the slice means, largest first. A single index makes one stand out.
    """

    direction: FloatArray
    eigenvalues: FloatArray


@dataclass(frozen=True)
class LassoSIR:
    """Lin, Zhao and Liu's (2019) Lasso-SIR. Its name is ``"sir"``.

    The rows are cut into slices by the outcome. The first principal component of the slice means
    becomes the outcome of a lasso. Only the outcome's ranks matter, so heavy tails do no harm.

    Parameters
    ----------
    slices : int
        The number of slices. Tied outcomes share a slice, so there may be fewer.
    folds : int
        The number of folds that choose the lasso's penalty.
    standardize : bool
        Take the principal component of standardised columns, so that their units do not matter.
        False gives the eigenvalues of R's LassoSIR.
    """

    slices: int = 10
    folds: int = 10
    standardize: bool = True

    def __post_init__(self) -> None:
        check_count("slices", self.slices, 2)
        check_count("folds", self.folds, 2)

    def estimate(self, sample: Sample) -> FloatArray:
        """The direction, in the units of ``sample.exog``."""
        return self.inspect(sample).direction

    def inspect(self, sample: Sample) -> SlicedFit:
        """The direction and the eigenvalues."""
        sliced, eigenvalues = self._slice(sample)
        return SlicedFit(Lasso(folds=self.folds).estimate(sliced), eigenvalues)

    def start(self, sample: Sample) -> FloatArray:
        """The direction without cross-validation. It may be all zeros."""
        return Lasso().start(self._slice(sample)[0])

    def _slice(self, sample: Sample) -> tuple[Sample, FloatArray]:
        """The sample with the principal component as its outcome, and the eigenvalues."""
        x, _, scale = standardize(sample.exog, sample.weights)
        codes = _slice_codes(sample.endog, sample.weights, self.slices)
        members = (codes == np.arange(codes.max() + 1)[:, None]) * (sample.weights / sample.weights.sum())
        root = np.sqrt(members.sum(axis=1))
        means = members @ x / root[:, None] * (1 if self.standardize else scale)
        left, singular, _ = np.linalg.svd(means, full_matrices=False)
        component = left[:, 0] / root
        if (root**2 * component) @ np.arange(len(root)) < 0:
            component = -component
        return replace(sample, endog=component[codes]), singular[: len(root) - 1] ** 2


def _slice_codes(y: FloatArray, weights: FloatArray, count: int) -> IntArray:
    """Each row's slice, numbered from 0 in the order of `y`. Slices have about equal weight."""
    values, codes = np.unique(y, return_inverse=True)
    if len(values) <= count:
        return codes
    mass = np.bincount(codes, weights)
    middle = (np.cumsum(mass) - mass / 2) / mass.sum()
    # The margin keeps rounding error from moving a value that lies exactly on a boundary.
    return np.unique(np.floor(middle * count - 1e-9), return_inverse=True)[1][codes]
