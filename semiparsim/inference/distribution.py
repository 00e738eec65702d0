"""The reference distributions: z and chi-squared if `df` is infinite, otherwise t and F."""

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray


def studentize(values: FloatArray, errors: FloatArray) -> FloatArray:
    """``values / errors``, and NaN where there is no positive error to test against."""
    return np.divide(values, errors, out=np.full(len(values), np.nan), where=errors > 0)


def two_sided_pvalues(statistics: FloatArray, df: FloatArray | float) -> FloatArray:
    """The chance of a statistic further from zero."""
    return 2 * special.stdtr(df, -np.abs(statistics))


def wald_pvalues(statistics: FloatArray, restrictions: FloatArray, df: float) -> FloatArray:
    """The chance of a larger Wald statistic, on the chi-squared scale."""
    if np.isinf(df):
        return special.chdtrc(restrictions, statistics)
    return special.fdtrc(restrictions, df, statistics / restrictions)


def check_level(alpha: float) -> None:
    """Refuse a significance level that is not a probability."""
    if not (isinstance(alpha, float | np.floating) and 0 < alpha < 1):
        raise ValueError(f"alpha must be between 0 and 1, such as 0.05; got {alpha!r}.")


def intervals(values: FloatArray, errors: FloatArray, alpha: float, df: FloatArray | float) -> FloatArray:
    """Lower and upper limits, in two columns, that each miss with probability `alpha`."""
    check_level(alpha)
    reach = errors * -special.stdtrit(df, alpha / 2)
    return np.column_stack([values - reach, values + reach])
