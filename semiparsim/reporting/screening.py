"""The summary and the plot of a screen, from its table of ranks, scores and selected flags."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from semiparsim.reporting.plots import axes_or_new, figure_of, plain_label
from semiparsim.reporting.summary import TextSummary, format_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LABEL_STEP = 0.06  # of the axes' height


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
    chosen, rest = table[table["selected"]], table[~table["selected"]]
    ax.plot(
        chosen["rank"].to_numpy(),
        chosen["score"].to_numpy(),
        "o",
        markersize=4,
        color="C0",
        label=f"Selected ({len(chosen):,})",
    )
    if len(rest):
        ax.plot(
            rest["rank"].to_numpy(),
            rest["score"].to_numpy(),
            ".",
            markersize=3,
            color="0.55",
            label=f"Left out ({len(rest):,})",
        )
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
