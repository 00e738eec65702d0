"""Ruppert, Sheather and Wand's bandwidth for kernel regression."""

import math

import numpy as np
from numpy.typing import ArrayLike

from semiparsim._jit import jit
from semiparsim._typing import FloatArray
from semiparsim.stats.binning import bin_evenly
from semiparsim.stats.inputs import finite_array
from semiparsim.stats.moments import standardize

_MIN_ROWS = 6  # a quartic and one residual
_ROOT_PI = math.sqrt(math.pi)
_VARIANCE_CONSTANT = (4 * (0.5 + 2 * math.sqrt(2) - 4 / math.sqrt(3)) / math.sqrt(2 * math.pi)) ** (1 / 9)
_TINY = 1e-20


def ruppert_sheather_wand(x: ArrayLike, y: ArrayLike) -> float:
    """The direct plug-in bandwidth for a local linear regression of `y` on `x`, as R's ``dpill``.

    Parameters
    ----------
    x, y : array_like of shape (n,)
        Paired by position.

    Returns
    -------
    float
        The standard deviation of a Gaussian kernel, in the units of `x`.

    Notes
    -----
    The outer 1% of the rows at each end of `x` are left out. The result is at most the range of the
    rest, which a straight line reaches, and at least 1/4000 of it, which a noiseless curve does.
    As in R, the given order of rows that tie in `x` decides their block, so it can matter a little.

    References
    ----------
    Ruppert, Sheather and Wand (1995). An effective bandwidth selector for local least squares
    regression. Journal of the American Statistical Association 90, 1257-1270.
    """
    x, y = finite_array(x, "x", [1]), finite_array(y, "y", [1])
    if len(x) != len(y):
        raise ValueError(f"x has {len(x)} values, but y has {len(y)}.")
    if len(x) < _MIN_ROWS:
        raise ValueError(f"The bandwidth needs at least {_MIN_ROWS} rows, not {len(x)}.")
    values, _, scale = standardize(np.column_stack([x, y]))
    if not values[:, 0].any():
        raise ValueError("x is constant, so it has no bandwidth.")
    x, y = values[np.argsort(x, kind="stable")].T
    return float(scale[0]) * _plug_in(x, y, nodes=4001)


def link_bandwidth(index: FloatArray, y: FloatArray, nodes: int = 401) -> float:
    """The same rule on a coarser grid, for arrays of order 1 whose signs and order must not matter."""
    if len(index) < _MIN_ROWS:
        return float(np.ptp(index))
    # The rule's last block takes the odd rows and ties are ordered by y, so fix both signs first.
    index, y = index - index.mean(), y - y.mean()
    index = index * np.copysign(1, (index * index) @ index)
    y *= np.copysign(1, index @ y)
    order = np.argsort(index)
    index = index[order]
    tied = np.diff(index) < 1e-12  # rounding error can split a tie
    if tied.any():
        order = order[np.lexsort((y[order], np.append(0, np.cumsum(~tied))))]
    return _plug_in(index, y[order], nodes)


def _plug_in(x: FloatArray, y: FloatArray, nodes: int) -> float:
    """Ruppert, Sheather and Wand's ``(variance / (2 sqrt(pi) n mean(m''^2)))^(1/5)``, for sorted `x`.

    It is a share of the range of `x`. A local cubic estimates m'', and a local line the variance.
    """
    cut = len(x) // 100
    kept = slice(cut, len(x) - cut) if x[-1 - cut] - x[cut] > 1e-12 else slice(None)
    x, y = x[kept], y[kept].copy()
    n, span = len(x), x[-1] - x[0]
    x = (x - x[0]) / span
    variance, curvature_product = _best_quartics(x, y)
    bins = bin_evenly(x, 0, 1, nodes)
    counts, sums = bins.totals(), bins.totals(y)

    def smooth(bandwidth: float, degree: int) -> FloatArray:
        out, steps = np.zeros((3, nodes)), max(min(bandwidth, 10) * (nodes - 1), 1.0)
        _local_polynomials(counts, sums, steps, np.empty((degree + 1, degree + 3)), np.empty(nodes), out)
        return out

    constant = 3 / 8 if curvature_product < 0 else 15 / 16
    pilot = (constant * variance / (_ROOT_PI * n * max(abs(curvature_product), _TINY))) ** (1 / 7)
    inner = slice(nodes // 20, nodes - nodes // 20)
    roughness = max(float((smooth(pilot, 3)[0, inner] * (nodes - 1) ** 2) ** 2 @ counts[inner]) / n, _TINY)
    fit, leverage, fit_variance = smooth(_VARIANCE_CONSTANT * (variance / (roughness * n)) ** (2 / 9), 1)
    freedom = n + (fit_variance - 2 * leverage) @ counts
    if freedom > 1:
        variance = max(y @ y + fit @ (fit * counts - 2 * sums), 0) / freedom
    return float(span * min(max((variance / (2 * _ROOT_PI * roughness * n)) ** 0.2, 1 / (nodes - 1)), 1))


def _best_quartics(x: FloatArray, y: FloatArray) -> tuple[float, float]:
    """The residual variance and the mean of m'' m'''', from as many blocks as Mallows's Cp picks."""
    n, system = len(x), np.empty((5, 6))
    most = max(min(n // 20, 5), 1)
    fits = [_fit_quartics(x, y, blocks, system) for blocks in range(1, most + 1)]
    noise = fits[-1][0] / (n - 5 * most)
    best = min(range(most), key=lambda k: fits[k][0] + 10 * k * noise)
    return fits[best][0] / (n - 5 * (best + 1)), fits[best][1] / n


@jit
def _fit_quartics(x: FloatArray, y: FloatArray, blocks: int, system: FloatArray) -> tuple[float, float]:
    """The sums of squared residuals and of m'' m'''', for a quartic in each block of rows."""
    squares, products, size = 0.0, 0.0, len(x) // blocks
    for block in range(blocks):
        last = len(x) if block == blocks - 1 else (block + 1) * size
        xs, ys = x[block * size : last], y[block * size : last]
        middle, width = (xs[0] + xs[-1]) / 2, xs[-1] - xs[0]
        gain = 2 / width if width > 1e-12 else 0.0
        s1 = s2 = s3 = s4 = s5 = s6 = s7 = s8 = y0 = y1 = y2 = y3 = y4 = 0.0
        for i in range(len(xs)):
            t, v = (xs[i] - middle) * gain, ys[i]
            t2, t4 = t * t, t * t * t * t
            s1, s2, s3, s4 = s1 + t, s2 + t2, s3 + t2 * t, s4 + t4
            s5, s6, s7, s8 = s5 + t4 * t, s6 + t4 * t2, s7 + t4 * t2 * t, s8 + t4 * t4
            y0, y1, y2, y3, y4 = y0 + v, y1 + v * t, y2 + v * t2, y3 + v * t2 * t, y4 + v * t4
        powers, targets = (float(len(xs)), s1, s2, s3, s4, s5, s6, s7, s8), (y0, y1, y2, y3, y4)
        for a in range(5):
            system[a, 5] = targets[a]
            for b in range(5):
                system[a, b] = powers[a + b]
        _eliminate(system)
        c0, c1, c2, c3, c4 = system[0, 5], system[1, 5], system[2, 5], system[3, 5], system[4, 5]
        for i in range(len(xs)):
            t = (xs[i] - middle) * gain
            residual = ys[i] - (c0 + t * (c1 + t * (c2 + t * (c3 + t * c4))))
            squares += residual * residual
        products += (2 * c2 * len(xs) + 6 * c3 * s1 + 12 * c4 * s2) * 24 * c4 * gain**6
    return squares, products


@jit
def _local_polynomials(
    counts: FloatArray,
    sums: FloatArray,
    width: float,
    system: FloatArray,
    kernel: FloatArray,
    out: FloatArray,
) -> None:
    """Fit a line or a cubic, by the size of `system`, around each node that holds data.

    A cubic gives the second derivative. A line gives the fit, its leverage and its variance.
    """
    nodes, terms = len(counts), len(system)
    reach = min(int(4 * width), nodes - 1)
    for lag in range(reach + 1):
        kernel[lag] = math.exp(-0.5 * (lag / width) ** 2)
    for node in range(nodes):
        if counts[node] == 0:
            continue
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = y0 = y1 = y2 = y3 = q0 = q1 = q2 = 0.0
        for other in range(max(node - reach, 0), min(node + reach + 1, nodes)):
            t, k = float(other - node), kernel[abs(other - node)]
            t2, c, v = t * t, k * counts[other], k * sums[other]
            s0, s1, s2, y0, y1 = s0 + c, s1 + c * t, s2 + c * t2, y0 + v, y1 + v * t
            if terms == 2:
                q0, q1, q2 = q0 + k * c, q1 + k * c * t, q2 + k * c * t2
            else:
                c *= t2 * t
                s3, s4, s5, s6 = s3 + c, s4 + c * t, s5 + c * t2, s6 + c * t2 * t
                y2, y3 = y2 + v * t2, y3 + v * t2 * t
        powers, targets = (s0, s1, s2, s3, s4, s5, s6), (y0, y1, y2, y3)
        for a in range(terms):
            system[a, terms], system[a, terms + 1] = targets[a], a == 0
            for b in range(terms):
                system[a, b] = powers[a + b]
        _eliminate(system)
        if terms == 2:
            level, tilt = system[0, 3], system[1, 3]
            out[0, node], out[1, node] = system[0, 2], level
            out[2, node] = level * level * q0 + 2 * level * tilt * q1 + tilt * tilt * q2
        else:
            out[0, node] = 2 * system[2, 4]


@jit
def _eliminate(system: FloatArray) -> None:
    """Solve normal equations in place. A power that too few distinct points leave open gets zero."""
    terms, width = system.shape
    for k in range(terms):
        removed = 0.0
        for a in range(k):
            removed += system[a, k] * system[k, a]
        gain = 1 / system[k, k] if system[k, k] > 1e-10 * abs(removed) else 0.0
        for b in range(k + 1, width):
            system[k, b] *= gain
        for a in range(k + 1, terms):
            for b in range(k + 1, width):
                system[a, b] -= system[a, k] * system[k, b]
    for k in range(terms - 1, 0, -1):
        for a in range(k):
            for b in range(terms, width):
                system[a, b] -= system[a, k] * system[k, b]
