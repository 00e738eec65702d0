"""Numerical derivatives of a formula's columns in one variable. Arrays only."""

from collections.abc import Callable

import numpy as np

from semiparsim._typing import FloatArray

_STEP, _LEAST_STEP, _SECANT = 1e-5, 1e-9, 0.1  # in standard deviations
_AGREEMENT = 1e-2


def differentiate(
    columns: Callable[[FloatArray], FloatArray], x: FloatArray, observed: FloatArray
) -> FloatArray:
    """The slope of ``columns(x)``, row by row, without leaving the range of `x` and the `observed` values.

    Where there is no derivative, as for ``sqrt(x)`` at 0 or ``x > 65`` at 65, the slope is that of a short
    secant beside the point. One such row would otherwise dominate an average.
    """
    low, high = min(observed.min(), x.min()), max(observed.max(), x.max())
    spread = (high - low) * np.std((observed - low) / (high - low))
    # Near zero the step shrinks with x, as logarithms and ratios need.
    step = np.clip(_STEP * np.abs(x), _LEAST_STEP * spread, _STEP * spread)
    step = np.maximum(step, 64 * np.spacing(np.abs(x)))
    inward = np.where(x - low < high - x, 1.0, -1.0)
    near = x + inward * step
    far = np.where((x - step < low) | (x + step > high), x + 2 * inward * step, x - inward * step)
    here, a, b = columns(x), (near - x)[:, None], (far - x)[:, None]
    with np.errstate(all="ignore"):
        one, two = (columns(near) - here) / a, (columns(far) - here) / b
        slope = one + (one - two) * (a / (b - a))  # exact for a parabola
        slack = _AGREEMENT * (np.abs(one) + np.ptp(here, axis=0) / (high - low))
        rough = ~(np.abs(one - two) <= slack) | ~np.isfinite(slope)
        if rough.any():
            stride = inward * _SECANT * spread
            secant = (columns(x + 2 * stride) - columns(x + stride)) / stride[:, None]
            slope = np.where(rough, secant, slope)
    return slope
