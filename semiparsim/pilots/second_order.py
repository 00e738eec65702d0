"""A pilot for U-shaped links."""

from dataclasses import dataclass

from semiparsim._typing import FloatArray
from semiparsim.sample import Sample
from semiparsim.stats.moments import standardize
from semiparsim.stats.second_order import second_order_direction


@dataclass(frozen=True)
class SecondOrder:
    """An index of at most twelve columns of which the outcome is roughly a parabola.

    It sees U-shaped links, whose average derivative is zero. Its name is ``"second-order"``.
    """

    def estimate(self, sample: Sample) -> FloatArray:
        """The direction, in the units of ``sample.exog``."""
        x, _, scale = standardize(sample.exog, sample.weights)
        return second_order_direction(x, sample.endog, sample.weights) / scale
