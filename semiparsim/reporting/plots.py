"""Pictures of a fit. matplotlib is imported only when one is drawn."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from semiparsim._axes import axes_or_new, figure_of
from semiparsim._typing import FloatArray
from semiparsim.reporting.escaping import for_plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BINS = 25
_ROWS_PER_BIN = 8
_RUG_MARKS = 400
_LABEL_LENGTH = 40


def plain_label(name: str) -> str:
    """`name`, shortened in the middle if it would crowd out the plot, and safe for matplotlib."""
    half = _LABEL_LENGTH // 2
    return for_plot(name if len(name) <= _LABEL_LENGTH else f"{name[: half - 1]}…{name[-half:]}")


def draw_link(ax: "Axes", grid: FloatArray, curve: FloatArray, band: FloatArray | None, alpha: float) -> None:
    """The fitted link at `grid`, inside its pointwise `band` of lower and upper limits."""
    ax.plot(grid, curve, color="C0", label="Fitted link")
    ax.locator_params(axis="x", nbins=6)  # an index in dollars has long labels
    if band is not None:
        label = f"{100 * (1 - alpha):g}% pointwise band"
        ax.fill_between(grid, band[:, 0], band[:, 1], color="C0", alpha=0.2, linewidth=0, label=label)


def draw_data(ax: "Axes", index: FloatArray, outcome: FloatArray, weights: FloatArray) -> None:
    """Mean outcomes in bins of the index that hold equally many rows, and a rug of the index."""
    ordered = np.sort(index)
    count = int(np.clip(len(index) // _ROWS_PER_BIN, 1, _BINS))
    edges = np.unique(ordered[np.arange(1, count) * len(index) // count])
    bins = np.searchsorted(edges, index, side="right")
    sums = np.array([np.bincount(bins, weights * values) for values in (1.0, index, outcome)])
    total, x, y = sums[:, sums[0] > 0]
    ax.plot(x / total, y / total, "o", color="0.2", markersize=4, label="Binned data")
    marks = ordered[np.linspace(0, len(index) - 1, min(len(index), _RUG_MARKS)).round().astype(int)]
    low, high = ax.get_xlim()
    marks = marks[(marks >= low) & (marks <= high)]
    ax.plot(
        marks, np.full(len(marks), 0.015), "|", color="0.2", alpha=0.3, transform=ax.get_xaxis_transform()
    )


def draw_estimates(ax: "Axes | None", table: pd.DataFrame, label: str, out_of: int) -> "Figure":
    """A point and an interval for each row of a summary frame, chosen from `out_of` rows."""
    ax = axes_or_new(ax, height=1.3 + 0.24 * min(len(table), 60))
    places = np.arange(len(table))
    ax.axvline(0, color="0.6", linewidth=0.8)
    ax.hlines(places, table.iloc[:, -2], table.iloc[:, -1], color="C0")
    ax.plot(table["coef"].to_numpy(), places, "o", color="C0", markersize=4)
    ax.set_yticks(places, [plain_label(str(name)) for name in table.index])
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.set_xlabel(for_plot(label))
    if len(table) < out_of:
        ax.set_title(f"The {len(table)} most significant of {out_of:,}")
    return figure_of(ax)
