"""Where a plot is drawn. matplotlib is imported only then."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def axes_or_new(ax: "Axes | None", height: float = 4.2) -> "Axes":
    """`ax`, or the axes of a new figure that is `height` inches high."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(6.4, height), layout="constrained")[1]


def figure_of(ax: "Axes") -> "Figure":
    """The whole figure, also when `ax` is in a subfigure."""
    return ax.figure.figure
