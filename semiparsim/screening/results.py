"""What `screen` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from semiparsim._typing import FloatArray, IntArray
from semiparsim.reporting.screening import draw_scores, summarize_scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from semiparsim.reporting.summary import TextSummary

# Scores that agree to this many decimals are tied, so that rounding error does not order them.
_DECIMALS = 13


@dataclass(frozen=True, eq=False, repr=False)
class ScreeningResults:
    """The scores and ranking from `semiparsim.screen`.

    A variable is a column, or a group of columns scored together. Results carry names if the input had
    names or groups, and otherwise positions in ``exog``.

    Attributes
    ----------
    method : str
        "sis", "isis", "dc" or "cdc".
    size : int
        The number of variables selected.
    nobs, dropped : int
        The rows used, and those left out for missing values.
    bandwidth : ndarray or None
        For "cdc", the kernel's standard deviation for each column of ``given``; 0 where rows must match.
    names, outcome_names, given_names : pandas.Index
        The names of the variables, the outcomes and the conditioning columns.
    """

    method: str
    size: int
    nobs: int
    dropped: int
    bandwidth: FloatArray | None
    names: pd.Index
    outcome_names: pd.Index
    given_names: pd.Index
    _scores: FloatArray
    _positions: IntArray | None

    def __repr__(self) -> str:
        return f"<ScreeningResults: {self.method} selected {self.size:,} of {len(self.names):,} variables>"

    @property
    def scores(self) -> Any:
        """Each variable's score between 0 and 1, in column order: a Series or an array."""
        scores = self._scores.copy()
        return pd.Series(scores, self.names, name="score") if self._positions is None else scores

    @property
    def ranking(self) -> Any:
        """All variables, best first, with ties in column order: an Index of names, or positions."""
        return (self.names if self._positions is None else self._positions)[self._order]

    @property
    def selected(self) -> Any:
        """The first `size` entries of `ranking`."""
        return self.ranking[: self.size]

    def summary_frame(self) -> pd.DataFrame:
        """The ``rank``, ``score`` and ``selected`` flag of every variable, best first."""
        rank = np.arange(1, len(self.names) + 1)
        columns = {"rank": rank, "score": self._scores[self._order], "selected": rank <= self.size}
        return pd.DataFrame(columns, index=self.names[self._order])

    def summary(self, top: int | None = None) -> "TextSummary":
        """The settings and the `top` best variables; by default the selected ones, up to 50."""
        widths = [] if self.bandwidth is None else self.bandwidth.tolist()
        facts = [
            ("Dep. Variable", ", ".join(map(str, self.outcome_names))),
            ("Method", self.method.upper()),
            ("Given", ", ".join(map(str, self.given_names)) or "none"),
            ("Bandwidth", ", ".join(f"{h:.3g}" if h else "exact" for h in widths) or "none"),
            ("No. Observations", f"{self.nobs:,}"),
            ("Rows dropped", f"{self.dropped:,}"),
            ("Variables", f"{len(self.names):,}"),
            ("Selected", f"{self.size:,}"),
        ]
        shown = min(self.size, 50) if top is None else _checked_count(top)
        return summarize_scores(self.summary_frame(), shown, self._score_name, facts)

    def plot(self, ax: "Axes | None" = None, top: int = 5) -> "Figure":
        """Draw the scores against their rank on `ax` or a new figure, and name the `top` best variables."""
        return draw_scores(ax, self.summary_frame(), _checked_count(top), self._score_name)

    @cached_property
    def _order(self) -> IntArray:
        return np.argsort(-self._scores.round(_DECIMALS), kind="stable")

    @property
    def _score_name(self) -> str:
        return {
            "sis": "squared partial correlation" if len(self.given_names) else "squared correlation",
            "isis": "squared partial correlation",
            "dc": "squared distance correlation",
            "cdc": "squared conditional distance correlation",
        }[self.method]


def _checked_count(top: int) -> int:
    if not isinstance(top, int | np.integer) or top < 0:
        raise ValueError(f"top must be a whole number, not {top!r}.")
    return top
