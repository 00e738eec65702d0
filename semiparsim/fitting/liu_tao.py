"""Section 2.2 of Liu and Tao: one Newton step from the pilot on Ichimura's estimating equation."""

from dataclasses import dataclass

import numpy as np

from semiparsim._typing import BoolArray, FloatArray
from semiparsim.fitting.fit import Diagnostics, Fit, goodness
from semiparsim.fitting.inputs import Inputs, MeanFunction
from semiparsim.inference.influence import Estimate, Influence, Residuals
from semiparsim.limits import require_memory
from semiparsim.stats.bandwidth import normal_reference
from semiparsim.stats.clime import solve_clime
from semiparsim.stats.moments import standardize, weighted_quantiles
from semiparsim.stats.regression_bandwidth import link_bandwidth
from semiparsim.stats.smoothing import KernelSmoother
from semiparsim.stats.spline import Spline

_TRIM = 0.025


@dataclass(frozen=True)
class KernelLink:
    """The kernel regression of a standardised outcome on a standardised index."""

    smoother: KernelSmoother
    bandwidth: float
    fitted: FloatArray  # with each row's own outcome
    left_out: FloatArray  # without it, where the row has neighbours
    kept: BoolArray  # the trimming function w
    spread: float  # the standard deviation of the link

    @classmethod
    def fit(cls, index: FloatArray, y: FloatArray, weights: FloatArray) -> KernelLink:
        """Smooth with the plug-in bandwidth."""
        # The plug-in rule is for local lines. A local constant flattens a straight link if it is that wide.
        reference = normal_reference(len(y))
        bandwidth = float(np.clip(link_bandwidth(index, y), reference / 4, reference))
        smoother = KernelSmoother(index, weights, bandwidth)
        fitted, others = smoother.means(y), smoother.other_sums()
        has_neighbours = others > 0.01 * weights.mean()
        left_out = np.divide(smoother.other_sums(y), others, out=fitted.copy(), where=has_neighbours)
        low, high = weighted_quantiles(index, weights, np.array([_TRIM, 1 - _TRIM]))
        central = (index > low - 1e-9) & (index < high + 1e-9)
        # The explained variance has no first-order bias from smoothing, unlike that of the fitted values.
        explained = np.max([1 - weights @ (y - fitted) ** 2 / len(y), weights @ fitted**2 / len(y), 1e-12])
        return cls(smoother, bandwidth, fitted, left_out, central & has_neighbours, np.sqrt(explained))


def fit_liu_tao(inputs: Inputs, pilot_direction: FloatArray, *, bound_factor: float = 1.0) -> Fit:
    """Debias every column by one step from `pilot_direction`, which is also the sparse fit.

    CLIME's bound is ``bound_factor * sqrt(log(p) / n)``.
    """
    columns = np.flatnonzero(inputs.usable)
    n, p, pilot_direction = len(inputs.endog), len(columns), pilot_direction[columns]
    require_memory(48 * n * p + 80 * p**2, f'method="liu-tao" on {p:,} columns', "Use the default method.")
    weights = inputs.weights
    x, center, scale = standardize(inputs.exog[:, columns], weights)
    outcome = standardize(inputs.endog[:, None], weights)
    y, y_center, y_scale = outcome.values[:, 0], outcome.center[0], outcome.scale[0]

    pilot = _oriented(pilot_direction / np.abs(pilot_direction).max() * scale, x, y, weights)
    index = x @ pilot
    link = KernelLink.fit(index, y, weights)
    anchor = int(np.abs(pilot).argmax())
    step, instruments, blind = _newton_step(
        x, y, weights, link, anchor, bound_factor * np.sqrt(np.log(p) / n)
    )

    values, influence = _on_outcome_scale(pilot + step, instruments, x, weights, index, link)
    # Leave-one-out residuals need no correction for leverage.
    residuals = Residuals(np.sqrt(weights) * (y - link.left_out), np.zeros(n), weights)
    estimate = inputs.covariance.estimate(values, influence, residuals)
    units = y_scale / scale

    knots, curve = _link_on_grid(index, y, weights, link.bandwidth)
    spline = Spline.through(knots * link.spread * y_scale, y_center + y_scale * curve)
    placed = np.zeros((2, len(inputs.usable)))
    placed[:, columns] = pilot * link.spread * units, center
    return Fit(
        columns,
        estimate=Estimate(values * units, estimate.root * units * ~blind, estimate.df),
        mean=MeanFunction(placed[0], placed[1], inputs.linear, spline, inputs.family),
        unit_columns=columns[~blind],
        unit_sign=float(np.copysign(1, values[0 if pilot[0] else anchor])),
        diagnostics=Diagnostics(
            start="pilot",
            converged=True,
            used_selection=True,
            assumes_sparsity=True,
            found_signal=bool(residuals.values @ residuals.values < n),
            link_df=float((link.smoother.own_weights / link.smoother.sums()).sum()),
            **goodness(inputs, y_center + y_scale * link.fitted),
        ),
        state=None,
    )


def _oriented(direction: FloatArray, x: FloatArray, y: FloatArray, weights: FloatArray) -> FloatArray:
    """`direction`, scaled so that its index has variance 1 and rises with `y`."""
    direction = direction / np.abs(direction).max()
    index = x @ direction
    spread = np.sqrt(np.average(index**2, weights=weights))
    if spread < 1e-10:
        raise ValueError("The pilot's direction gives every row the same index.")
    return direction / np.copysign(spread, (weights * y) @ index)


def _newton_step(
    x: FloatArray, y: FloatArray, weights: FloatArray, link: KernelLink, anchor: int, bound: float
) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Steps I1 to I3: the update, its instruments, and the columns that the Hessian says nothing of."""
    n, p = x.shape
    score, gradients = _score_and_gradients(x, y, weights, link)
    size = np.sqrt(np.einsum("ij,ij->j", gradients, gradients) / n)
    free = (size > 1e-8) & (np.arange(p) != anchor)
    inverse = np.zeros((p, p))
    if free.any():
        sizes = np.outer(size[free], size[free])
        hessian = (gradients.T @ gradients)[np.ix_(free, free)] / n
        solution = solve_clime(hessian / sizes, bound, symmetrize=False)
        inverse[np.ix_(free, free)] = solution.inverse / sizes
    return score @ inverse, gradients @ (inverse / n), ~free & (np.arange(p) != anchor)


def _score_and_gradients(
    x: FloatArray, y: FloatArray, weights: FloatArray, link: KernelLink
) -> tuple[FloatArray, FloatArray]:
    """Equation (2.11), and the rows ``m'(u) (x - E[x | u])`` whose Gram matrix is (2.12)."""
    smoother, fit = link.smoother, link.left_out
    trimmed = np.divide(1, smoother.other_sums(), out=np.zeros(len(y)), where=link.kept)
    slope = (smoother.slopes(y) - fit * smoother.slopes()) * trimmed
    residuals, row_factor = weights * (y - fit) / len(y), np.sqrt(weights) * slope
    score, gradients = np.empty(x.shape[1]), np.empty_like(x)
    for j, column in enumerate(x.T):
        # The leave-one-out fit moves with the row's own index, and with those of its neighbours.
        neighbours = (smoother.slopes(column * y) - fit * smoother.slopes(column)) * trimmed
        score[j] = residuals @ (slope * column - neighbours)
        gradients[:, j] = row_factor * (column - smoother.other_sums(column) * trimmed)
    return score, gradients


def _on_outcome_scale(
    coefficients: FloatArray,
    instruments: FloatArray,
    x: FloatArray,
    weights: FloatArray,
    index: FloatArray,
    link: KernelLink,
) -> tuple[FloatArray, Influence]:
    """Rescale so that the index has the link's spread, and add that factor's influence.

    The spread of the new index is taken along the pilot's `index`, where p noisy entries cannot inflate it.
    """
    n = len(x)
    along = (weights * index) @ x / n
    size = along @ coefficients
    values = coefficients * link.spread / size
    fitted = link.fitted / link.spread
    log_factor = np.sqrt(weights) * fitted / (n * link.spread) - instruments @ along / size
    instruments *= link.spread / size
    instruments += np.outer(log_factor, values)
    sampling = weights * (fitted**2 - index**2)
    sampling = (sampling - weights * sampling.mean()) / (2 * n)
    return values, Influence(instruments, None, sampling[:, None], values[None, :])


def _link_on_grid(
    index: FloatArray, y: FloatArray, weights: FloatArray, bandwidth: float
) -> tuple[FloatArray, FloatArray]:
    """The kernel link at even knots. A few more at each end hold it level, as a local constant is."""
    low, high = weighted_quantiles(index, weights, np.array([0.001, 0.999]))
    low, high = low - bandwidth, high + bandwidth
    count, extra = min(int(2 * (high - low) / bandwidth), 200), 8
    knots = low + (high - low) / count * np.arange(-extra, count + extra + 1)
    inner = knots[extra:-extra]
    smoother = KernelSmoother(np.append(index, inner), np.append(weights, 0 * inner), bandwidth)
    return knots, np.pad(smoother.means(np.append(y, 0 * inner))[len(index) :], extra, "edge")
