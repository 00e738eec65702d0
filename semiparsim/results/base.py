"""What coefficients and marginal effects share: a table of estimates, to read, show and save."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from statsmodels.base.wrapper import ResultsWrapper

from semiparsim._typing import FloatArray, IntArray
from semiparsim.formula import environment
from semiparsim.inference.bootstrap import DRAWS, Bootstrap
from semiparsim.inference.distribution import check_level, intervals
from semiparsim.limits import require_memory
from semiparsim.reporting.estimates import Description, estimates_summary
from semiparsim.reporting.maketables import register_with_maketables
from semiparsim.reporting.plots import PLOTTED_ROWS, draw_estimates
from semiparsim.reporting.stargazer import register_with_stargazer
from semiparsim.reporting.summary import TextSummary
from semiparsim.results.hypotheses import read_hypothesis
from semiparsim.results.plugin import MaketablesPlugin
from semiparsim.results.saved import pack
from semiparsim.results.table import EstimateTable, labelled
from semiparsim.results.testing import HypothesisTests
from semiparsim.saving.files import write_whole
from semiparsim.stages.weak import bent_intervals

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class BaseResults(HypothesisTests, MaketablesPlugin, ResultsWrapper, ABC):
    """Jointly normal estimates. Every attribute is a fresh copy, so changing one changes nothing else."""

    # stargazer recognises results by the base class. Nothing is wrapped, so its forwarding is undone.
    __getattribute__ = object.__getattribute__
    __dir__ = object.__dir__

    def __init__(self, table: EstimateTable) -> None:
        self._table = table

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # stargazer reads this just before it picks a translator, and may have been imported after the fit.
        register_with_stargazer(BaseResults)
        return type(self)

    @property
    def params(self) -> Any:
        """The debiased estimates."""
        return labelled(self._table.estimate.values, self._table.labels)

    @property
    def bse(self) -> Any:
        """Their standard errors: NaN if there is none, and 0 for a coefficient that the scale fixes."""
        return labelled(self._table.errors, self._table.labels)

    @property
    def tvalues(self) -> Any:
        """The z statistics, or t statistics if `use_t`."""
        return labelled(self._table.statistics, self._table.labels)

    @property
    def pvalues(self) -> Any:
        """The two-sided p-values against zero."""
        # maketables reads these first, and may have been imported after the fit.
        register_with_maketables(BaseResults)
        return labelled(self._table.pvalues, self._table.labels)

    def conf_int(
        self, alpha: float = 0.05, cols: Any = None, *, simultaneous: bool = False, draws: int = DRAWS
    ) -> Any:
        """Confidence intervals.

        Parameters
        ----------
        alpha : float
            One less the confidence level.
        cols : names, terms or positions, optional
            The rows wanted. The default is all.
        simultaneous : bool
            Widen the intervals so that they cover all those rows at once, by the multiplier bootstrap.
        draws : int
            The number of bootstrap draws. The fit's `random_state` seeds them.

        Returns
        -------
        DataFrame or ndarray
            Lower limits in column 0 and upper limits in column 1.
        """
        rows, labels = self._table.rows(cols), self._table.labels
        limits = self._limits(rows, alpha, simultaneous, draws)
        return labelled(limits, None if labels is None else labels[rows])

    def cov_params(self, r_matrix: Any = None, column: Any = None) -> Any:
        """The covariance matrix of `params`.

        Parameters
        ----------
        r_matrix : hypothesis, optional
            Give the covariance of these combinations instead; see `t_test`.
        column : names, terms or positions, optional
            Give only these rows and columns. A single name or position gives its variance.
        """
        table = self._table
        if r_matrix is not None and column is not None:
            raise ValueError("Give r_matrix or column, not both.")
        rows = table.rows(column, "column")
        if r_matrix is None:
            root = table.estimate.root[:, rows]
        else:
            root = read_hypothesis(r_matrix, table).contrasts(table.estimate).root
        require_memory(8 * root.shape[1] ** 2, "The covariance matrix", "Choose fewer rows with column=.")
        matrix = root.T @ root
        if np.isscalar(column) and len(rows) == 1:
            return matrix[0, 0]
        if table.labels is None or r_matrix is not None:
            return matrix
        return pd.DataFrame(matrix, index=table.labels[rows], columns=table.labels[rows], copy=False)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Every row of the summary's table, with intervals at level ``1 - alpha``, as a DataFrame."""
        return self._frame(self._table.rows(None), alpha)

    def summary(
        self,
        alpha: float = 0.05,
        *,
        yname: str | None = None,
        xname: Sequence[str] | None = None,
        title: str | None = None,
        max_rows: int | None = 100,
    ) -> TextSummary:
        """The estimates, and how they were made.

        Parameters
        ----------
        alpha : float
            One less the confidence level.
        yname, title : str, optional
            Replace the outcome's name and the heading.
        xname : list of str, optional
            Replaces the names of the rows; one for each of `params`.
        max_rows : int or None
            A longer table is cut to its selected and most significant rows, with the levels of large
            factors last. None shows all.

        Returns
        -------
        statsmodels.iolib.summary.Summary
            Print it, or export it with ``as_latex``, ``as_html`` or ``as_csv``.
        """
        if max_rows is not None and max_rows < 1:
            raise ValueError(f"max_rows must be positive or None; got {max_rows!r}.")
        size, description = len(self._table.names), self._describe()
        if xname is not None and len(xname) != size:
            raise ValueError(f"xname has {len(xname):,} names, but there are {size:,} estimates.")
        rows = self._table.strongest(max_rows or size, description.selected)
        frame = self._frame(rows, alpha)
        if xname is not None:
            frame.index = pd.Index(xname)[rows]
        if yname is not None:
            facts = [(name, yname if name == "Dep. Variable" else text) for name, text in description.facts]
            description = replace(description, facts=facts)
        return estimates_summary(frame, description, alpha, title, out_of=size)

    def plot_coefficients(
        self,
        cols: Any = None,
        *,
        alpha: float = 0.05,
        simultaneous: bool = False,
        per_sd: bool = False,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Plot estimates with their confidence intervals.

        Parameters
        ----------
        cols : names, terms or positions, optional
            The rows to show. The default is all, or 30 that are chosen as in `summary`.
        alpha : float
            One less the confidence level.
        simultaneous : bool
            Show intervals that cover all of `cols` at once, shown or not.
        per_sd : bool
            Multiply each slope by its variable's standard deviation. Dummies stay as they are.
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.

        Returns
        -------
        matplotlib.figure.Figure
        """
        rows = self._table.rows(cols)
        frame = self._frame(rows, alpha, simultaneous)
        if per_sd:
            frame = frame.mul(self._spreads()[rows], axis=0)
        if cols is None:
            frame = frame.iloc[self._table.strongest(PLOTTED_ROWS)]
        kind = "simultaneous intervals" if simultaneous else "intervals"
        quantity = self._describe().quantity + " per standard deviation" * per_sd
        label = f"{quantity}, with {100 * (1 - alpha):g}% {kind}"
        return draw_estimates(ax, frame, label, out_of=len(rows))

    def save(self, fname: Any, remove_data: bool = False) -> None:
        """Pickle the results, in a form that later releases can open. A failure keeps any earlier file.

        Parameters
        ----------
        fname : str, path or binary file
        remove_data : bool
            Leave the rows of the data out of the file. These results keep theirs.
        """
        write_whole(fname, pickle.dumps(self._without_rows() if remove_data else self, protocol=5))

    @classmethod
    def load(cls, fname: Any, functions: Mapping[str, Any] | None = None) -> Any:
        """Open saved results. Any pickle can run code, so open only files that you trust.

        Parameters
        ----------
        fname : str, path or binary file
        functions : dict, optional
            Your own functions by their names in the formula, to use in place of the saved ones. They are
            needed to predict from a file that another version of Python saved.
        """
        with environment.replacements.set(functions):
            return super().load(fname)

    def __reduce__(self) -> tuple[Any, ...]:
        from semiparsim.results import restore

        return restore, (pack(*self._state()),)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with {len(self._table.names):,} estimates; see summary()>"

    @abstractmethod
    def _describe(self) -> Description:
        """The words around the table."""

    @abstractmethod
    def _spreads(self) -> FloatArray:
        """The standard deviation of each slope's variable, and 1 for the other rows."""

    @abstractmethod
    def _state(self) -> tuple[str, dict[str, Any]]:
        """The kind of results, and what `restore` needs to rebuild them."""

    def _without_rows(self) -> BaseResults:
        return self

    def _limits(self, rows: IntArray, alpha: float, simultaneous: bool, draws: int = DRAWS) -> FloatArray:
        table = self._table
        check_level(alpha)
        tested = rows[table.errors[rows] > 0]
        if simultaneous and len(tested):
            alpha = Bootstrap(table.seed, draws).single_level(table.estimate.take(tested), alpha)
        if table.bends is not None:
            return bent_intervals(table.estimate.take(rows), table.bends[:, rows], alpha)
        return intervals(table.estimate.values[rows], table.errors[rows], alpha, table.estimate.dfs[rows])

    def _frame(self, rows: IntArray, alpha: float, simultaneous: bool = False) -> pd.DataFrame:
        table, letter = self._table, "t" if self.use_t else "z"
        values = np.column_stack([table.estimate.values, table.errors, table.statistics, table.pvalues])[rows]
        columns = ["coef", "std err", letter, f"P>|{letter}|", "Conf. Int. Low", "Conf. Int. Upp."]
        limits = self._limits(rows, alpha, simultaneous)
        return pd.DataFrame(np.hstack([values, limits]), index=table.index(rows), columns=columns)
