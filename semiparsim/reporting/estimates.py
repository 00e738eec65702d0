"""The summary of a table of estimates."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from semiparsim.reporting.summary import TextSummary, format_number


@dataclass(frozen=True)
class Description:
    """What a summary or a plot says around the numbers."""

    title: str
    quantity: str  # what one estimate is, as an axis label
    heading: str  # of the column of estimates
    facts: Sequence[tuple[str, str]]
    notes: Sequence[str]
    selected: Sequence[int] = ()  # the rows that a shortened table shows first


def estimates_summary(
    frame: pd.DataFrame, description: Description, alpha: float, title: str | None, out_of: int
) -> TextSummary:
    """The summary of the rows of a summary frame, chosen from `out_of` rows."""
    header = ["", description.heading, *frame.columns[1:4], f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
    rows = [
        [
            str(name),
            *map(format_number, (value, error)),
            _statistic(z),
            f"{p:.3f}",
            *map(format_number, limits),
        ]
        for name, (value, error, z, p, *limits) in zip(
            frame.index.tolist(), frame.to_numpy().tolist(), strict=True
        )
    ]
    notes = list(description.notes)
    if len(frame) < out_of:
        chosen = "selected or most significant" if description.selected else "most significant"
        shown = f"Showing {len(frame):,} of {out_of:,} rows, the {chosen}, with large factors last"
        notes.insert(0, f"{shown}; summary_frame() has all.")
    return TextSummary(title or description.title, description.facts, header, rows, notes)


def _statistic(value: float) -> str:
    return f"{value:.3f}" if abs(value) < 1e4 else f"{value:.2e}"
