"""The methods of results that test hypotheses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.stats.contrast import ContrastResults

from semiparsim.inference.bootstrap import DRAWS, Bootstrap
from semiparsim.inference.multiple import adjust_pvalues
from semiparsim.results import contrasts
from semiparsim.results.hypotheses import read_hypothesis
from semiparsim.results.table import EstimateTable, labelled


class HypothesisTests:
    """Single, joint and multiple tests of a table of estimates."""

    _table: EstimateTable

    @property
    def use_t(self) -> bool:
        """Whether tests use t and F, as they do with clusters, in place of z and chi-squared."""
        return bool(np.isfinite(self._table.df))

    @property
    def df_resid_inference(self) -> float:
        """The most degrees of freedom of a test: one less than the number of clusters, otherwise infinite."""
        return self._table.df

    @property
    def df_params(self) -> Any:
        """Each estimate's degrees of freedom. They are few if a few rows or clusters carry its variance."""
        return labelled(self._table.estimate.dfs, self._table.labels)

    def t_test(self, r_matrix: Any, *, use_t: bool | None = None) -> ContrastResults:
        """Test linear restrictions one by one.

        Parameters
        ----------
        r_matrix : str, list of str, dict, array_like or tuple
            Equations such as ``"x1 = 2 * x2, x3 = 0"``, with names bare or in backticks; a dict of names
            and values; a matrix R, for ``R @ params = 0``; or a pair (R, q), for ``R @ params = q``.
        use_t : bool, optional
            Whether to use the t distribution. By default, if the estimates have finite `df_params`.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults
            A restriction on a row without a standard error is NaN.

        Raises
        ------
        ValueError
            If no restriction can be tested, or unit length rules one out.
        """
        return contrasts.separate_tests(self._table, read_hypothesis(r_matrix, self._table), use_t)

    def wald_test(self, r_matrix: Any, *, use_f: bool | None = None, scalar: bool = True) -> ContrastResults:
        """Test linear restrictions jointly.

        Parameters
        ----------
        r_matrix : hypothesis
            See `t_test`.
        use_f : bool, optional
            Whether to give the F form in place of chi-squared. By default, as `t_test` uses t.
        scalar : bool
            Accepted for code written for statsmodels. The statistic is always a scalar.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults

        Raises
        ------
        ValueError
            If the restrictions' covariance is singular, or the scale fixes them or rules them out.
        """
        return contrasts.joint_test(self._table, read_hypothesis(r_matrix, self._table), use_f)

    def f_test(self, r_matrix: Any) -> ContrastResults:
        """`wald_test` in its F form, with the estimates' own denominator degrees of freedom."""
        return self.wald_test(r_matrix, use_f=True)

    def wald_test_terms(
        self,
        skip_single: bool = False,
        extra_constraints: Sequence[tuple[str, Any]] | None = None,
        combine_terms: Sequence[str] | None = None,
        scalar: bool = True,
    ) -> contrasts.TermTests:
        """Test that each term of the formula is zero, such as all levels of a factor.

        Parameters
        ----------
        skip_single : bool
            Leave out terms with one column.
        extra_constraints : list of (str, hypothesis), optional
            Further named joint tests.
        combine_terms : list of str, optional
            For each string, also test together all terms whose names contain it.
        scalar : bool
            Accepted for code written for statsmodels. The statistics are always scalars.

        Returns
        -------
        statsmodels.stats.contrast.WaldTestResults
            The tests are in ``table``. A term with a singular covariance gets `max_test`, and one that
            cannot be tested is NaN; ``notes`` says which.
        """
        extra = [(name, read_hypothesis(given, self._table)) for name, given in extra_constraints or ()]
        combine = [combine_terms] if isinstance(combine_terms, str) else combine_terms or ()
        return contrasts.term_tests(self._table, skip_single, combine, extra)

    def max_test(self, cols: Any = None, *, draws: int = DRAWS) -> contrasts.GroupTest:
        """Test that a group of estimates are all zero, by their largest ``|z|``.

        Unlike `wald_test`, this works for more estimates than there are rows or clusters.

        Parameters
        ----------
        cols : names, terms or positions, optional
            The group. The default is all rows. Those without a standard error are left out.
        draws : int
            The number of bootstrap draws.
        """
        return contrasts.max_test(self._table, self._table.rows(cols), Bootstrap(self._table.seed, draws))

    def multipletests(
        self, alpha: float = 0.1, method: str = "fdr_bh", *, cols: Any = None, draws: int = DRAWS
    ) -> pd.DataFrame:
        """Adjust the p-values for the number of tests.

        Parameters
        ----------
        alpha : float
            The false discovery rate or family-wise error rate to keep to.
        method : str
            "romano-wolf", or any method of `statsmodels.stats.multitest.multipletests`.
        cols : names, terms or positions, optional
            The family of tests. The default is all rows. Those without a p-value do not count.
        draws : int
            The number of bootstrap draws for "romano-wolf".

        Returns
        -------
        DataFrame
            With columns ``pvalue``, ``pvalue_adjusted`` and ``reject``.
        """
        table, rows = self._table, self._table.rows(cols)
        pvalues, bootstrap = table.pvalues[rows], Bootstrap(table.seed, draws)
        adjusted, reject = adjust_pvalues(table.estimate.take(rows), pvalues, alpha, method, bootstrap)
        columns = {"pvalue": pvalues, "pvalue_adjusted": adjusted, "reject": reject}
        return pd.DataFrame(columns, index=table.index(rows))
