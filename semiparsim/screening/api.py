"""The `screen` function."""

from typing import Any

from numpy.typing import ArrayLike

from semiparsim.exceptions import ColumnError, listing
from semiparsim.formula.environment import caller_namespace
from semiparsim.parallel import Workers
from semiparsim.screening.inputs import Inputs
from semiparsim.screening.results import ScreeningResults
from semiparsim.stats.screening.methods import checked_method, default_size


def screen(
    endog: Any,
    exog: Any = None,
    given: Any = None,
    method: str | None = None,
    size: int | None = None,
    bandwidth: ArrayLike | None = None,
    n_jobs: int | None = None,
    *,
    data: Any = None,
    groups: Any = None,
    missing: str | None = None,
    progress: bool | None = None,
) -> ScreeningResults:
    """Rank many variables by their dependence with an outcome, and select the best.

    Parameters
    ----------
    endog : array_like or str
        The outcome: one or more columns, numeric or categorical. The distance methods measure several
        columns together in their own units. Or a formula such as ``"y1 + y2 ~ ."``, each of whose terms
        is one variable.
    exog : array_like or DataFrame
        The columns to screen. A text or categorical column is one variable. Memory-mapped and Dask arrays
        are read one block of columns at a time. With a formula, the data.
    given : array_like, DataFrame, or column names or positions, optional
        Continuous or categorical variables to condition on. Columns that it names are not screened.
    method : {"sis", "isis", "dc", "cdc"}, optional
        The score. The default is "cdc" if there is `given`, and otherwise "dc". A factor, group or dummy
        gets the score of a continuous column that would stand as far out from noise.

        - "sis": squared correlation, after regressing on `given` if there is any.
        - "isis": the same, given also the variables that a stepwise regression keeps among the best.
        - "dc": squared distance correlation, which sees any kind of dependence.
        - "cdc": squared distance correlation among rows that are close in `given`.
    size : int, optional
        How many variables to select. The default is ceil(n / log n).
    bandwidth : float or array_like, optional
        For "cdc", the standard deviation of the Gaussian kernel, for all columns of `given` or for each.
        The default is Silverman's rule, and exact matching for a column with two values.
    n_jobs : int, optional
        Cores to use; -1 means all. An open Dask client takes the work unless this is 1.
    data : DataFrame, optional
        The data for a formula, if not passed as `exog`.
    groups : mapping or array_like, optional
        Columns to score together: ``{name: columns}``, or a group's name for each column.
    missing : {"raise", "drop"}, optional
        What to do with rows that have missing values. The default is "drop" for a formula, else "raise".
    progress : bool, optional
        Whether to show a bar. By default one appears on long work in a terminal or notebook.

    Returns
    -------
    ScreeningResults
        With ``scores``, ``ranking``, ``selected``, ``summary()`` and ``plot()``.

    References
    ----------
    Wen, Pan, Huang and Wang (2018). Sure independence screening adjusted for confounding covariates with
    ultrahigh dimensional data.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=(200, 1000))
    >>> screen(x[:, 7] ** 2, x, size=1).selected
    array([7])
    """
    method = checked_method(method, size, bandwidth, conditional=given is not None)
    workers = Workers(n_jobs, progress)
    if missing not in (None, "raise", "drop"):
        raise ValueError(f"missing must be 'raise' or 'drop', not {missing!r}.")
    if isinstance(endog, str):
        missing = missing or "drop"
        table = _formula_data(exog, data, groups)
        inputs = Inputs.from_formula(endog, table, given, caller_namespace(), missing)
    elif exog is None or data is not None:
        raise ValueError("Pass either endog and exog, or a formula and data.")
    else:
        inputs = Inputs.from_arrays(endog, exog, given, groups)
    problem = inputs.problem(missing or "raise", workers)
    nobs = len(problem.weights)
    size = min(size or default_size(nobs), len(inputs.variables))
    try:
        scores, widths = problem.solve(method, size, bandwidth, workers)
    except ColumnError as error:
        names = listing(inputs.column_names[error.columns].unique())
        raise ValueError(f"exog cannot be screened. In {names}: {error.message}") from None
    labels = inputs.variables, inputs.outcome.labels, inputs.given.labels
    return ScreeningResults(
        method, size, nobs, inputs.total_rows - nobs, widths, *labels, scores, inputs.positions
    )


def _formula_data(exog: Any, data: Any, groups: Any) -> Any:
    if (exog is None) == (data is None):
        raise ValueError("A formula needs its data, once: screen(formula, data).")
    if groups is not None:
        raise ValueError("A formula ignores groups, since the columns of each term are scored together.")
    return exog if data is None else data
