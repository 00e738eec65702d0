"""The one rule that sets a penalty's level."""

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.terms.term import Penalty

_LEVELS = np.geomspace(1e-11, 1e3, 200)[:, None]  # times the largest information
STIFF_DF = 1.5  # beyond a line: a stiff curve has these, and a penalty's ceiling may force no more on a fit


def choose_level(
    penalty: Penalty, information: FloatArray, effects: FloatArray, variances: FloatArray
) -> float:
    """The level that REML prefers, or the one that leaves the degrees of freedom asked for.

    In the basis where penalty and fit are both diagonal, an effect z with `information` f keeps the share
    ``f / (f + level)``. If r is the share removed, REML minimises the sum of ``r z^2 / v - log r`` (Wood
    2017, 6.2.6). Here v is the effect's robust variance, so outliers, weights and clusters cannot buy
    wiggles.
    """
    levels = _LEVELS * information.max()
    removed = levels / (levels + information)
    df = (1 - removed).sum(axis=1)
    if penalty.df is not None:
        return float(np.exp(np.interp(-penalty.df, -df, np.log(levels[:, 0]))))
    criterion = removed @ (effects**2 / variances) / penalty.caution - np.log(removed).sum(axis=1)
    noise = variances[information.argmax()]
    most = max(penalty.most_level(noise), np.interp(-STIFF_DF, -df, levels[:, 0]))
    return float(max(min(levels[criterion.argmin(), 0], most), noise / penalty.most_deviation**2))
