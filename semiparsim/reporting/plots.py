"""Pictures of a fit. matplotlib is imported only when one is drawn."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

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
_LABEL_LENGTH, _OWN_LABEL_LENGTH = 40, 100  # in the caller's axes, and in a figure that can widen
_AXIS_LINE = 45
_PLOT_INCHES = 4.6  # beside the names
PLOTTED_ROWS = 30
_BALANCED = 0.1  # the customary limit for a standardised difference


def plain_label(name: str, length: int = _LABEL_LENGTH) -> str:
    """`name`, shortened in the middle if it would crowd out the plot, and safe for matplotlib."""
    half = length // 2
    return for_plot(name if len(name) <= length else f"{name[: half - 1]}…{name[-half:]}")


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
    ax, places = _named_rows(ax, table.index), np.arange(len(table))
    ax.hlines(places, table.iloc[:, -2], table.iloc[:, -1], color="C0")
    ax.plot(table["coef"].to_numpy(), places, "o", color="C0", markersize=4)
    ax.set_xlabel(textwrap.fill(for_plot(label), _AXIS_LINE, break_long_words=False))
    if len(table) < out_of:
        ax.set_title(f"{len(table)} of {out_of:,} rows")
    return figure_of(ax)


def draw_curves(ax: "Axes", x: Sequence[Any], curves: Mapping[str, FloatArray], has_levels: bool) -> None:
    """Named curves, each with a row of a value and two limits for each of `x`. Levels get bars."""
    for k, (name, curve) in enumerate(curves.items()):
        (value, low, high), color = curve.T, f"C{k % 10}"
        if has_levels:
            places = np.arange(len(x)) + 0.3 * (k - (len(curves) - 1) / 2) / len(curves)
            ax.vlines(places, low, high, color=color)
            ax.plot(places, value, "o", color=color, label=plain_label(name))
        else:
            order = np.argsort(x)
            ax.fill_between(np.sort(x), low[order], high[order], color=color, alpha=0.2, linewidth=0)
            ax.plot(np.sort(x), value[order], color=color, label=plain_label(name))
    if has_levels:
        labels = [plain_label(str(level)) for level in x]
        ax.set_xticks(range(len(x)), labels, rotation=90 * (sum(map(len, labels)) > 60))
        ax.set_xlim(-0.5, len(x) - 0.5)
    if any(curves):
        ax.legend(frameon=False)


def draw_overlap(ax: "Axes | None", shares: pd.DataFrame) -> "Figure":
    """A histogram for each column of `shares`, whose index holds the bins."""
    ax, bins = axes_or_new(ax), pd.IntervalIndex(shares.index)
    for name, column in shares.items():
        ax.stairs(column, [*bins.left, bins.right[-1]], fill=True, alpha=0.5, label=plain_label(str(name)))
    ax.set(xlabel="Log odds of the treatment", ylabel="Share of the level's rows")
    ax.legend(frameon=False)
    return figure_of(ax)


def draw_balance(ax: "Axes | None", table: pd.DataFrame) -> "Figure":
    """The standardised differences that are largest, before or after weighting."""
    table = table.iloc[np.argsort(-table.abs().max(axis=1).to_numpy())[:PLOTTED_ROWS]]
    ax = _named_rows(ax, table.index)
    ax.axvspan(-_BALANCED, _BALANCED, color="0.92")
    for name, marker in zip(table, "xo", strict=True):
        ax.plot(table[name].to_numpy(), np.arange(len(table)), marker, markersize=5, label=name)
    ax.set_xlabel("Standardised difference in means")
    ax.legend()
    return figure_of(ax)


def _named_rows(ax: "Axes | None", names: pd.Index) -> "Axes":
    is_own, ax = ax is None, axes_or_new(ax, height=1.7 + 0.24 * min(len(names), 60))
    ax.axvline(0, color="0.6", linewidth=0.8)
    length = _OWN_LABEL_LENGTH if is_own else _LABEL_LENGTH
    ax.set_yticks(np.arange(len(names)), [plain_label(str(name), length) for name in names])
    if is_own:
        figure = figure_of(ax)
        widest = max((label.get_window_extent().width for label in ax.get_yticklabels()), default=0)
        figure.set_figwidth(max(figure.get_figwidth(), _PLOT_INCHES + widest / figure.dpi))
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    return ax
