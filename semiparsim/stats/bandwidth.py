"""Sheather and Jones's bandwidth for a kernel density estimate."""

import math

import numpy as np
from numpy.typing import ArrayLike

from semiparsim._jit import jit
from semiparsim._typing import FloatArray, IntArray
from semiparsim.exceptions import check_choice
from semiparsim.stats.binning import bin_sorted
from semiparsim.stats.inputs import finite_array
from semiparsim.stats.moments import standardize

_STEPS = 32  # grid steps to the wider pilot bandwidth
_REACH = 8 * _STEPS


def sheather_jones(x: ArrayLike, method: str = "ste") -> float | FloatArray:
    """The Sheather-Jones bandwidth for a Gaussian kernel density estimate, as R's ``bw.SJ``.

    Parameters
    ----------
    x : array_like of shape (n,) or (n, p)
        One sample, or one in each column.
    method : {"ste", "dpi"}
        Solve the equation, or plug in directly.

    Returns
    -------
    float or ndarray of shape (p,)
        The kernel's standard deviation, in the units of `x`.

    Notes
    -----
    The rule is meant for continuous data: heavy ties drive it towards zero, and it then stops at the
    resolution of its grid. If the quartiles coincide, the standard deviation alone sets the scale.

    References
    ----------
    Sheather and Jones (1991). A reliable data-based bandwidth selection method for kernel density
    estimation. Journal of the Royal Statistical Society B 53, 683-690.
    """
    check_choice("method", method, ("ste", "dpi"))
    array = finite_array(x, "x", [1, 2])
    values, _, scale = standardize(array.reshape(len(array), -1))
    constant = np.flatnonzero(~values.any(axis=0))
    if len(constant):
        name = "x" if array.ndim == 1 else f"Column {constant[0]} of x"
        raise ValueError(f"{name} is constant, so it has no bandwidth.")
    bandwidths = scale * sheather_jones_sorted(np.sort(values.T, axis=1), solve=method == "ste")
    return float(bandwidths[0]) if array.ndim == 1 else bandwidths


def normal_reference(n: int) -> float:
    """1.06 n^(-1/5), the best bandwidth for the density of `n` standard normal values."""
    return 1.06 * n**-0.2


def robust_scales(samples: FloatArray) -> FloatArray:
    """min(sd, IQR / 1.349) for each sorted row, or the sd alone where the IQR is 0."""
    quarter, part = divmod((samples.shape[1] - 1) / 4, 1)
    inner = samples[:, -1 - int(quarter)] - samples[:, int(quarter)]
    ranges = (1 - part) * inner + part * (samples[:, -2 - int(quarter)] - samples[:, int(quarter) + 1])
    scale = samples.std(axis=1, ddof=1)
    return np.where(ranges > 0, np.minimum(scale, ranges / 1.349), scale)


def sheather_jones_sorted(samples: FloatArray, *, solve: bool = True) -> FloatArray:
    """One bandwidth for each row of `samples`, which is sorted, of order 1 and not constant."""
    n = samples.shape[1]
    steps = 1.23 * robust_scales(samples) * n ** (-1 / 9) / _STEPS
    bins = bin_sorted(samples, steps, _REACH)
    bandwidths = np.empty(len(samples))
    _solve(bins.totals(), bins.edges, float(n), solve, np.empty(_REACH), bandwidths)
    return bandwidths * steps


@jit
def _solve(
    counts: FloatArray, edges: IntArray, n: float, solve: bool, pairs: FloatArray, bandwidths: FloatArray
) -> None:
    """Solve Sheather and Jones's h = (2 sqrt(pi) n R(f''))^(-1/5) for each stretch of `counts`.

    h is in grid steps. The roughness R(f'') is estimated at a pilot bandwidth, which grows with
    h^(5/7) if `solve`.
    """
    scale = _STEPS / 1.23 * n ** (1 / 9)
    for j in range(len(bandwidths)):
        for lag in range(_REACH):
            pairs[lag] = 0.0
        for node in range(edges[j], edges[j + 1]):
            count = counts[node] / (n * (n - 1))
            if count > 0:
                ahead = counts[node : edges[j + 1]]
                for lag in range(len(ahead) if len(ahead) < _REACH else _REACH):
                    pairs[lag] += count * ahead[lag]
        third = _roughness(pairs, float(_STEPS), 3.0)
        second = _roughness(pairs, 1.24 * scale * n ** (-1 / 7), 2.0)
        ratio = 1.357 * (second / third) ** (1 / 7)
        # Iterating from the oversmoothed bandwidth finds the largest root below it, or the next above.
        bandwidth = 1.144 * scale * n**-0.2
        for _ in range(200):
            pilot = ratio * bandwidth ** (5 / 7) if solve else (2.394 / (n * third)) ** (1 / 7)
            previous = bandwidth
            bandwidth = (2 * math.sqrt(math.pi) * n * _roughness(pairs, pilot, 2.0)) ** -0.2
            if abs(bandwidth - previous) < 1e-9 * bandwidth:
                break
        bandwidths[j] = bandwidth


@jit
def _roughness(pairs: FloatArray, pilot: float, order: float) -> float:
    """The integral of the density's squared second or third derivative, from the `pairs` at each lag."""
    # Binning has already spread each difference by a variance of 1/3. Below one step the grid is blind.
    variance = pilot * pilot - 1 / 3 if pilot > 1.2 else 1.2 * 1.2 - 1 / 3
    decay = math.exp(-0.5 / variance)
    total, kernel, factor = 0.0, 1.0, decay
    for lag in range(len(pairs)):
        s = lag * lag / variance
        if s > 100:
            break
        hermite = (s - 6) * s + 3 if order == 2 else ((15 - s) * s - 45) * s + 15
        total += (2 if lag else 1) * pairs[lag] * hermite * kernel
        kernel *= factor
        factor *= decay * decay
    return total / (math.sqrt(2 * math.pi) * variance ** (order + 0.5))
