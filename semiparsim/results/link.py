"""The fitted link as users see it: a function of ``x @ sparse_params``."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from semiparsim._typing import FloatArray
from semiparsim.data import ModelData
from semiparsim.effects.predictions import link_errors
from semiparsim.fitting.fit import Fit
from semiparsim.inference.distribution import intervals
from semiparsim.reporting import plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_GRID_POINTS = 150
_TAIL = 0.005  # the share of rows left off each end of the plot, so that outliers cannot flatten it


@dataclass(frozen=True)
class ScaledLink:
    """Converts between a fit's own index, which is centred and on the outcome scale, and the user's."""

    fit: Fit
    divisor: float

    def index(self, exog: FloatArray) -> FloatArray:
        """The user's index of each row."""
        return self._shown(self.fit.mean.index(exog))

    def __call__(self, u: Any) -> Any:
        """The mean of the outcome at the user's index `u`, in the shape of `u`."""
        points = np.asarray(u, dtype=float)
        means = self.fit.mean.link(points.ravel() * self.divisor - self._origin).reshape(points.shape)
        return pd.Series(means, index=u.index) if isinstance(u, pd.Series) else means[()]

    def plot(self, data: ModelData, alpha: float, df: float, ax: "Axes | None") -> "Figure":
        """The link, its band if the method has one, and the data."""
        mean, sample = self.fit.mean, data.sample
        index, outcome = mean.index(data.observed.exog), sample.endog
        # Move each row to where the curve is drawn, with all that is outside the link at its mean.
        outcome = outcome - (mean.predict(data.observed.exog, data.observed.baseline) - mean.link(index))
        grid, band = np.linspace(*_plotted_range(index), _GRID_POINTS), None
        if self.fit.state is not None:
            band = mean.family.mean(
                intervals(mean.spline(grid), link_errors(self.fit.state, grid), alpha, df)
            )
        ax = plots.axes_or_new(ax)
        plots.draw_link(ax, self._shown(grid), mean.link(grid), band, alpha)
        plots.draw_data(ax, self._shown(index), outcome, sample.weights)
        name = (
            f"Mean of {data.outcome.name}" if data.outcome.event is None else f"P({data.outcome.event_name})"
        )
        ax.set(xlabel="Index", ylabel=plots.plain_label(name) + " (0 to 1)" * bool(data.outcome.levels))
        if not index.any():
            ax.set_title("The index is empty, so the link is flat")
        ax.legend(frameon=False)
        return plots.figure_of(ax)

    @property
    def _origin(self) -> float:
        mean = self.fit.mean
        return float(mean.center[~mean.linear] @ mean.coefficients[~mean.linear])

    def _shown(self, index: FloatArray) -> FloatArray:
        return (index + self._origin) / self.divisor


def _plotted_range(index: FloatArray) -> tuple[float, float]:
    for low, high in np.quantile(index, [[_TAIL, 1 - _TAIL], [0, 1]]):
        if low < high:
            return low, high
    return -1, 1
