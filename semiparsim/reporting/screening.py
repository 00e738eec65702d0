"""The summary and the plot of a screen, from its table of ranks, scores and selected flags."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from semiparsim._axes import axes_or_new, figure_of
from semiparsim.reporting.plots import plain_label
from semiparsim.reporting.summary import TextSummary, format_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LABEL_STEP = 0.06  # of the axes' height
_MARKS = [(True, "Selected", "o", 4, "C0"), (False, "Left out", ".", 3, "0.55")]


def summarize_scores(
    table: pd.DataFrame, shown: int, score_name: str, facts: Sequence[tuple[str, str]]
) -> TextSummary:
    """The `facts` and the first `shown` rows."""
    rows = [
        [str(name), str(rank), format_number(score), "yes" if selected else "no"]
        for name, rank, score, selected in table.head(shown).itertuples()
    ]
    notes = [f"The score is the {score_name}. It ranks variables, and is not a test."]
    if len(rows) < len(table):
        notes.append(f"Showing the best {len(rows):,} of {len(table):,}; summary_frame() has them all.")
    return TextSummary("Screening Results", facts, ["", "rank", "score", "selected"], rows, notes)


def draw_scores(ax: "Axes | None", table: pd.DataFrame, named: int, score_name: str) -> "Figure":
    """Scores against rank on a log scale, which spreads out the best ones. The first `named` get labels."""
    ax = axes_or_new(ax)
    for selected, label, marker, size, color in _MARKS:
        if len(part := table[table["selected"] == selected]):
            points = part[["rank", "score"]].to_numpy().T
            ax.plot(*points, marker, markersize=size, color=color, label=f"{label} ({len(part):,})")
    top = 1.15 * table["score"].max() or 1
    ax.set(xscale="log", xlabel="Rank", ylabel=score_name.capitalize(), ylim=(0, top))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.tick_params(axis="x", which="minor", labelbottom=False)
    height = 0.0
    # From the lowest up, each label sits above the last, so that close scores stay readable.
    for name, rank, score, _ in table.head(named)[::-1].itertuples():
        height = max(height + _LABEL_STEP * top, score + _LABEL_STEP * top / 2)
        ax.text(rank, height, plain_label(str(name)), fontsize="small")
        ax.vlines(rank, score, height, color="0.8", linewidth=0.6, zorder=1)
    ax.set_ylim(top=max(top, height + _LABEL_STEP * top))
    ax.legend(frameon=False, loc="upper right")
    return figure_of(ax)
