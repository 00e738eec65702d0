"""The picture of the copula pilot's threshold path."""

from typing import TYPE_CHECKING

from semiparsim._axes import axes_or_new, figure_of
from semiparsim.pilots.thresholds import ThresholdPath

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def draw_threshold_path(path: ThresholdPath, ax: "Axes | None") -> "Figure":
    """Each coefficient against the level, the chosen level, and the risk on a second axis."""
    ax = axes_or_new(ax)
    chosen = path.coefficients[path.best] != 0
    ax.plot(path.levels, path.coefficients[:, ~chosen], color="0.75", linewidth=0.7)
    ax.plot(path.levels, path.coefficients[:, chosen], ".-", color="C0", linewidth=1, markersize=3)
    ax.axvline(path.level, color="0.2", linestyle=":")
    if path.levels[0] > 0:  # logarithmic, but with room for the level 0
        ax.set_xscale("symlog", linthresh=path.levels[path.levels > 0].min(), linscale=0.2)
    ax.set(xlabel=f"Threshold ({path.rule}); dotted: chosen", ylabel="Standardised average derivative")
    if len(path.levels) > 1:
        right = ax.twinx()
        right.plot(path.levels, path.risk, "--", color="C1")
        right.set_ylabel("Cross-validated error (dashed)", color="C1")
    return figure_of(ax)
