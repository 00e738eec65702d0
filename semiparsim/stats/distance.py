"""Distance correlation, plain and conditional."""

import numpy as np
from numpy.typing import ArrayLike

from semiparsim._typing import FloatArray
from semiparsim.stats.distance_conditioning import Conditioning
from semiparsim.stats.distance_scores import DistanceScorer, Variable
from semiparsim.stats.inputs import finite_array


def distance_correlation(x: ArrayLike, y: ArrayLike) -> float:
    """The distance correlation of two variables, which is 0 in the population only under independence.

    Parameters
    ----------
    x, y : array_like of shape (n,) or (n, k)
        Paired by position. Several columns form one vector, with Euclidean distances in their own units.

    Returns
    -------
    float
        Between 0 and 1, and 0 if either variable is constant. It is not squared, like R's ``energy::dcor``.

    Notes
    -----
    Two scalars take O(n log n) time, and vectors O(n^2). Memory is O(n).

    References
    ----------
    Székely, Rizzo and Bakirov (2007). Measuring and testing dependence by correlation of distances.
    """
    first, second = _matrices(x=x, y=y)
    return float(np.sqrt(_score(first, second, None)))


def conditional_distance_correlation(
    x: ArrayLike, y: ArrayLike, given: ArrayLike, bandwidth: ArrayLike | None = None
) -> float:
    """The squared distance correlation of `x` and `y` near each row's value of `given`, averaged over rows.

    Parameters
    ----------
    x, y : array_like of shape (n,) or (n, k)
        Paired by position. Several columns form one vector, with Euclidean distances in their own units.
    given : array_like of shape (n,) or (n, d)
        The numeric variables to condition on.
    bandwidth : float or array_like of shape (d,), optional
        Standard deviations of the Gaussian kernel, in the units of `given`. The default is Silverman's
        rule, and exact matching for a column with two values.

    Returns
    -------
    float
        Between 0 and 1. It is on the squared scale, like R's ``cdcsis::cdcor`` and `semiparsim.screen`:
        a very wide bandwidth gives ``distance_correlation(x, y) ** 2``.

    Notes
    -----
    Two scalars take O(n^2 log n) time, and vectors O(n^3). Memory is O(n). If a single `given` has
    more than 1,000 distinct values, a Gauss rule stands in for the mean over them, which saves nearly a
    factor of n. It checks itself, and gives way to the exact mean if its error could pass 1e-6.

    References
    ----------
    Wen, Pan, Huang and Wang (2018). Sure independence screening adjusted for confounding covariates with
    ultrahigh dimensional data.
    """
    first, second, third = _matrices(x=x, y=y, given=given)
    return _score(first, second, Conditioning.on(third, np.ones(len(third)), bandwidth))


def _matrices(**named: ArrayLike) -> list[FloatArray]:
    arrays = {name: finite_array(values, name, ndim=(1, 2)) for name, values in named.items()}
    lengths = {name: len(array) for name, array in arrays.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The inputs must have the same number of rows, not {lengths}.")
    return [array.reshape(len(array), -1) for array in arrays.values()]


def _score(x: FloatArray, y: FloatArray, conditioning: Conditioning | None) -> float:
    return DistanceScorer(Variable.of(y), np.ones(len(y)), conditioning).variable(Variable.of(x))
